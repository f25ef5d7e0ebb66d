package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// maxServices bounds how many Services a certificate names unasked, because it must fit into a generation.
const maxServices = 200

// hostNames sorts the names of a tenant by who may sign them. Every pod trusts
// the cluster's CA, so a name from it lets its holder pose as that name's owner.
type hostNames struct {
	// signable are the tenant's own, and those that the cluster's admin allows.
	signable []string
	// others are the rest of spec.certConfig.dnsNames.
	others []string
	// overlapping are wildcards among the rest that match an own name. They cannot go
	// into a second certificate, as MinIO picks at random among those that match.
	overlapping []string
	// unnamed are the tenant's Services beyond maxServices.
	unnamed []string
}

// podWildcard covers every pool that the tenant will ever have.
func (is *Issuer) podWildcard(t *v2.Tenant) string {
	return names.PodHost("*", t.Name, t.Namespace, is.ClusterDomain)
}

func (is *Issuer) serviceHost(t *v2.Tenant, service string) string {
	return service + "." + t.Namespace + ".svc." + is.ClusterDomain
}

// isShared reports whether the namespace holds Services on which the whole cluster relies.
func (is *Issuer) isShared(namespace string) bool {
	return namespace == metav1.NamespaceDefault || strings.HasPrefix(namespace, "kube-") || namespace == is.Namespace
}

func (is *Issuer) hostNames(ctx context.Context, t *v2.Tenant, allowed []string) (hostNames, error) {
	// Bucket DNS gives a tenant every free name of its namespace, and a new bucket must not wait for a certificate.
	wildcard := is.serviceHost(t, "*")
	wholeNamespace := t.BucketDNS() && t.BucketDNSPossible() && (!is.isShared(t.Namespace) || isAllowed(wildcard, allowed))
	services, err := is.ownServices(ctx, t, wholeNamespace)
	if err != nil {
		return hostNames{}, err
	}
	var h hostNames
	if s3 := t.MinIOServiceName(); services[s3] {
		h.signable = []string{is.serviceHost(t, s3), s3 + "." + t.Namespace + ".svc", s3 + "." + t.Namespace}
	}
	h.signable = append(h.signable, is.podWildcard(t))
	if wholeNamespace {
		h.signable = append(h.signable, wildcard)
	}
	// The tenant's first Services go first, so that no number of others can displace them.
	first := slices.DeleteFunc([]string{names.HeadlessService(t.Name), t.ConsoleServiceName()}, func(name string) bool { return !services[name] })
	named := 0
	for _, name := range slices.Concat(first, slices.Sorted(maps.Keys(services))) {
		switch host := is.serviceHost(t, name); {
		case anyMatches(h.signable, host):
		case named < maxServices:
			h.signable, named = append(h.signable, host), named+1
		default:
			h.unnamed = append(h.unnamed, name)
		}
	}
	own := slices.Clone(h.signable)
	for _, name := range askedNames(t) {
		switch {
		case name == "" || anyMatches(h.signable, name) || slices.Contains(h.others, name):
		case services[is.serviceOf(t, name)] || isAllowed(name, allowed):
			h.signable = append(h.signable, name)
		case matchesAny(name, own):
			h.overlapping = append(h.overlapping, name)
		default:
			h.others = append(h.others, name)
		}
	}
	return h, nil
}

func askedNames(t *v2.Tenant) []string {
	if t.Spec.CertConfig == nil {
		return nil
	}
	return t.Spec.CertConfig.DNSNames
}

// ownServices returns the Services that lead to the tenant's servers, and those
// that Lockstep is about to make. A name in the spec proves nothing by itself:
// it may be "kubernetes".
func (is *Issuer) ownServices(ctx context.Context, t *v2.Tenant, skipBuckets bool) (map[string]bool, error) {
	selector := labels.Everything()
	if skipBuckets {
		selector, _ = labels.Parse("!" + v2.FeatureLabel) // A constant always parses.
	}
	var live corev1.ServiceList
	if err := is.Reader.List(ctx, &live, client.InNamespace(t.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("list Services: %w", err)
	}
	headless := names.HeadlessService(t.Name)
	own := map[string]bool{t.MinIOServiceName(): true, t.ConsoleServiceName(): true, headless: true}
	var aliases []string
	for _, svc := range live.Items {
		delete(own, svc.Name)
		switch {
		case svc.Spec.Selector[v2.TenantLabel] == t.Name && svc.Spec.Selector[v2.KESLabel] == "":
			own[svc.Name] = true
		case svc.Spec.Type == corev1.ServiceTypeExternalName && canonical(svc.Spec.ExternalName) == is.serviceHost(t, t.MinIOServiceName()):
			aliases = append(aliases, svc.Name)
		}
	}
	if !own[headless] {
		return nil, invalidf("Service %s does not lead to this tenant's pods, so they get no certificate for its names; delete that Service, or give the Tenant another name", headless)
	}
	if own[t.MinIOServiceName()] {
		for _, name := range aliases {
			own[name] = true
		}
	}
	return own, nil
}

// serviceOf returns the Service of the tenant's namespace to which a name belongs, or "".
func (is *Issuer) serviceOf(t *v2.Tenant, name string) string {
	name = canonical(name)
	for _, suffix := range []string{".svc." + is.ClusterDomain, ".svc"} {
		if rest, found := strings.CutSuffix(name, "."+t.Namespace+suffix); found {
			return rest[strings.LastIndexByte(rest, '.')+1:]
		}
	}
	// Nothing below this short form is the Service's: the namespace may be named like a top-level domain.
	if service, namespace, _ := strings.Cut(name, "."); namespace == t.Namespace {
		return service
	}
	return ""
}

// isAllowed takes an entry "*.example.com" for every name below that domain, and "*" for all.
func isAllowed(name string, allowed []string) bool {
	return slices.ContainsFunc(allowed, func(entry string) bool {
		domain, isWildcard := strings.CutPrefix(canonical(entry), "*.")
		return entry == "*" || canonical(entry) == canonical(name) || (isWildcard && strings.HasSuffix(canonical(name), "."+domain))
	})
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// matches reports whether a certificate that lists pattern is good for name.
func matches(pattern, name string) bool {
	_, parent, _ := strings.Cut(canonical(name), ".")
	return canonical(pattern) == canonical(name) || canonical(pattern) == "*."+parent
}

func anyMatches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

func matchesAny(pattern string, hosts []string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool { return matches(pattern, host) })
}

// lacking returns the hosts for which the certificate is not good.
func lacking(leaf *x509.Certificate, hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return anyMatches(leaf.DNSNames, host) })
}
