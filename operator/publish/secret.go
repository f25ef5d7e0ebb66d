package publish

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// lastNumberAnnotation is on the Secret. It keeps the number of a withdrawn
// generation from being given to another.
const lastNumberAnnotation = "lockstep/last-generation"

// recordVersionAnnotation is on the Secret: the record's stamp when the Secret was last written.
const recordVersionAnnotation = "lockstep/record-version"

const gossipKeySize = 32

func secretKey(id protocol.ID) string { return names.GenerationKeyPrefix + string(id) }

func (p *Publisher) readSecret(ctx context.Context) error {
	name := names.GenerationSecret(p.Tenant.Name)
	p.secret = &corev1.Secret{}
	switch err := p.Reader.Get(ctx, p.key(name), p.secret); {
	case apierrors.IsNotFound(err):
		p.secret = &corev1.Secret{ObjectMeta: p.meta(name)}
		return nil
	case err != nil:
		return fmt.Errorf("read the generation Secret: %w", err)
	}
	return p.checkOurs("Secret", p.secret, p.secret.Data[names.GossipKey] != nil)
}

// loadSecret reads the generation Secret. It makes sure of a gossip key, and
// puts back what the record names if the Secret has lost it and Memory has not.
func (p *Publisher) loadSecret(ctx context.Context) error {
	if err := p.readSecret(ctx); err != nil {
		return err
	}
	data := map[string][]byte{}
	maps.Copy(data, p.secret.Data)
	if len(data[names.GossipKey]) != gossipKeySize {
		data[names.GossipKey] = p.Memory.data[names.GossipKey]
		if data[names.GossipKey] == nil {
			data[names.GossipKey] = make([]byte, gossipKeySize)
			if _, err := rand.Read(data[names.GossipKey]); err != nil {
				return err
			}
		}
	}
	restored := p.restore(data)
	if err := p.decode(data); err != nil {
		return err
	}
	if err := p.writeSecret(ctx, data); err != nil {
		return err
	}
	if restored {
		p.Events.Warning("SecretRestored", "put lost generations back into Secret "+p.secret.Name+"; nothing restarts")
	}
	return nil
}

func (p *Publisher) restore(data map[string][]byte) (restored bool) {
	for key, remembered := range p.Memory.data {
		id, isGeneration := strings.CutPrefix(key, names.GenerationKeyPrefix)
		// A record that has replaced a lost one names nothing yet, and any may be the one that runs.
		if !isGeneration || bytes.Equal(data[key], remembered) || (p.Record.Proposed != nil && !slices.Contains(p.Record.Named(), protocol.ID(id))) {
			continue
		}
		if _, err := protocol.DecodeGeneration(data[key]); !errors.Is(err, protocol.ErrNewerVersion) {
			data[key], restored = remembered, true
		}
	}
	return restored
}

// decode fills p.Generations, and drops from data what is beyond reading.
func (p *Publisher) decode(data map[string][]byte) error {
	p.Generations = map[protocol.ID]protocol.Generation{}
	for key, value := range data {
		if !strings.HasPrefix(key, names.GenerationKeyPrefix) {
			continue
		}
		g, err := protocol.DecodeGeneration(value)
		switch {
		case errors.Is(err, protocol.ErrNewerVersion):
			return status.Stall(status.UnusableState, fmt.Sprintf("Secret %s: %v; upgrade the operator", p.secret.Name, err))
		case err != nil || key != secretKey(g.ID):
			delete(data, key)
		default:
			p.Generations[g.ID] = g
		}
	}
	return nil
}

func (p *Publisher) writeSecret(ctx context.Context, data map[string][]byte) error {
	if !maps.EqualFunc(data, p.secret.Data, bytes.Equal) {
		if err := p.putSecret(ctx, data); err != nil {
			return err
		}
	}
	p.Memory.data, p.Key = data, data[names.GossipKey]
	return nil
}

func (p *Publisher) putSecret(ctx context.Context, data map[string][]byte) (err error) {
	next := p.secret.DeepCopy()
	next.Data = data
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, lastNumberAnnotation, strconv.FormatUint(p.lastNumber(), 10))
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, recordVersionAnnotation, p.Record.Stamp)
	if next.ResourceVersion == "" {
		err = p.Client.Create(ctx, next)
	} else {
		err = p.Client.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("write the generation Secret: %w", err)
	}
	p.secret = next
	return nil
}

// RenewLeaves puts renewed certificates into every generation that trusts just
// these CAs (rule 9). The one that runs gets them too, however long a newer one waits.
func (p *Publisher) RenewLeaves(ctx context.Context, cas, leaves []protocol.File) error {
	for _, g := range p.Generations {
		renewed := g
		renewed.CAs, renewed.Leaves = certs.WithPrevious(cas, g.CAs), leaves
		if renewed.Same(g.Content) {
			version := p.secret.ResourceVersion
			if err := p.store(ctx, renewed); err != nil {
				return err
			}
			if p.secret.ResourceVersion != version {
				p.Memory.renewed = p.Now
			}
		}
	}
	return nil
}

// store writes g to the Secret, unless it is there as it is.
func (p *Publisher) store(ctx context.Context, g protocol.Generation) error {
	encoded, err := g.Encode()
	if err != nil {
		return err
	}
	data := maps.Clone(p.secret.Data)
	data[secretKey(g.ID)] = encoded
	// Earlier Snapshots share the map.
	p.Generations = maps.Clone(p.Generations)
	p.Generations[g.ID] = g
	return p.writeSecret(ctx, data)
}

// lastNumber is the highest generation number of which any trace is left.
func (p *Publisher) lastNumber() uint64 {
	last := p.lastInRecord()
	if n, err := strconv.ParseUint(p.secret.Annotations[lastNumberAnnotation], 10, 53); err == nil {
		last = max(last, n)
	}
	for _, g := range p.Generations {
		last = max(last, g.Number)
	}
	for name := range p.Pods {
		last = max(last, p.Pods.Applied(name), p.Pods.Running(name))
	}
	return last
}

func (p *Publisher) lastInRecord() (last uint64) {
	for _, ref := range []*protocol.Ref{p.Record.Committed, p.Record.Proposed, p.Record.Verified, p.Record.Pending()} {
		if ref != nil {
			last = max(last, ref.Number)
		}
	}
	if p.Record.Failed != nil {
		last = max(last, p.Record.Failed.Number)
	}
	return last
}
