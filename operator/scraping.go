package operator

import (
	"context"

	"lockstep.local/lockstep/operator/scrape"
	"lockstep.local/lockstep/operator/status"
)

func (p *pass) scraping() scrape.Keeper {
	return scrape.Keeper{
		Client: p.client, Reader: p.reader, Applier: p.applier, Tenant: p.tenant,
		ClusterDomain: p.options.ClusterDomain, Labels: p.options.MonitorLabels, Memory: &p.memory.scrape, Now: p.began,
	}
}

// keepScraped follows the committed generation, so that the token changes with the root password.
func (p *pass) keepScraped(ctx context.Context) error {
	committed := p.publisher.Generation(p.publisher.Record.Committed)
	if committed == nil {
		return status.Wait(status.Settling, "MinIO is scraped once a generation is committed")
	}
	return p.scraping().Keep(ctx, committed.Content)
}

func (p *pass) stopScraping(ctx context.Context) error { return p.scraping().Remove(ctx) }
