package addons

import (
	"context"

	"lockstep.local/lockstep/operator/addons/scrape"
	"lockstep.local/lockstep/operator/status"
)

func (k *Keeper) scraping() scrape.Keeper {
	return scrape.Keeper{
		Client: k.Client, Reader: k.Reader, Applier: k.Applier, Tenant: k.Tenant,
		ClusterDomain: k.ClusterDomain, Labels: k.MonitorLabels, Memory: &k.Memory.scrape, Now: k.Now,
	}
}

// keepScraped follows the committed generation, so that the token changes with the root password.
func (k *Keeper) keepScraped(ctx context.Context) error {
	committed := k.Committed()
	if committed == nil {
		return status.Wait(status.Settling, "MinIO is scraped once a generation is committed")
	}
	return k.scraping().Keep(ctx, committed.Content)
}

func (k *Keeper) stopScraping(ctx context.Context) error { return k.scraping().Remove(ctx) }
