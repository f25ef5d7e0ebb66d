package v2

// FeatureLabel is on a Service that a feature keeps, and names that feature.
const FeatureLabel = "lockstep/feature"

// The conditions of features. Each exists while the spec asks for its feature.
const (
	ConditionPoliciesReady  = "PoliciesReady"
	ConditionUsersReady     = "UsersReady"
	ConditionBucketsReady   = "BucketsReady"
	ConditionBucketDNSReady = "BucketDNSReady"
)

// BucketDomain is the domain below which bucket DNS names the buckets.
func (t *Tenant) BucketDomain(clusterDomain string) string {
	return t.Namespace + ".svc." + clusterDomain
}

// BucketDNSPossible reports whether the S3 Service has the one name that MinIO
// does not take for a bucket's below BucketDomain.
func (t *Tenant) BucketDNSPossible() bool { return t.MinIOServiceName() == "minio" }
