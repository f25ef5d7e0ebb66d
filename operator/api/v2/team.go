package v2

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The keys of a user's Secret.
const (
	UserNameKey     = "CONSOLE_ACCESS_KEY"
	UserPasswordKey = "CONSOLE_SECRET_KEY"
)

// User is a user of MinIO's own, or of the LDAP directory.
//
// +structType=atomic
type User struct {
	// +kubebuilder:default=""

	// Name names a Secret with the keys CONSOLE_ACCESS_KEY and CONSOLE_SECRET_KEY.
	Name string `json:"name,omitempty"`
	// Generate has Lockstep make that Secret if it is missing, with new keys, the endpoint and the CA, ready for envFrom.
	Generate bool `json:"generate,omitempty"`
	// +kubebuilder:validation:items:Pattern=`^[^,\s]([^,]*[^,\s])?$`

	// Policies names the policies in MinIO that the user has, and any others are detached. Without
	// them a new user has no rights, and an existing one keeps what it has.
	Policies []string `json:"policies,omitempty"`
}

// Policy is a named policy of MinIO's.
type Policy struct {
	// Name is what users and PolicyBindings call it.
	Name string `json:"name"`
	// Document is the policy, as an object or as a string of JSON.
	Document *apiextensionsv1.JSON `json:"document,omitempty"`
	// ConfigMapKeyRef names a key that holds the policy, in JSON or YAML, in place of document.
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
}

// Bucket is a bucket to create, and the settings to keep.
type Bucket struct {
	// Name is the bucket's name.
	Name string `json:"name,omitempty"`
	// Region must be the servers' region, if they have one. Otherwise it has no effect.
	Region string `json:"region,omitempty"`
	// ObjectLock creates the bucket with object lock, and so with versioning.
	ObjectLock bool `json:"objectLock,omitempty"`

	BucketSettings `json:",inline"`
}

// BucketSettings holds what can change in a bucket that exists. A setting that is left out is left alone.
type BucketSettings struct {
	// Versioning is Enabled or Suspended.
	Versioning Versioning `json:"versioning,omitempty"`
	// Quota is the size beyond which MinIO refuses writes, as its scanner counts it. 0 means none.
	Quota *resource.Quantity `json:"quota,omitempty"`
	// Lifecycle replaces all of the bucket's rules, and an empty list removes them. MinIO deletes what they match.
	//
	// +optional
	Lifecycle []LifecycleRule `json:"lifecycle,omitzero"`
	// Encryption is the default for new objects. It needs a key server or a static key.
	Encryption *BucketEncryption `json:"encryption,omitempty"`
	// Anonymous is what anyone may do without keys, as in mc anonymous set: none, download, upload or public.
	// It replaces the bucket's policy.
	Anonymous Anonymous `json:"anonymous,omitempty"`
}

// Versioning is S3's status of a bucket's versioning.
//
// +kubebuilder:validation:Enum=Enabled;Suspended
type Versioning string

// A bucket that has had versioning cannot go back to none.
const (
	VersioningEnabled   Versioning = "Enabled"
	VersioningSuspended Versioning = "Suspended"
)

// LifecycleRule has MinIO delete objects or versions.
type LifecycleRule struct {
	// Prefix limits the rule to the keys that begin so.
	Prefix string `json:"prefix,omitempty"`
	// +kubebuilder:validation:Minimum=1

	// ExpirationDays deletes an object that many days after it was written. With versioning, it adds a delete marker.
	ExpirationDays int32 `json:"expirationDays,omitempty"`
	// +kubebuilder:validation:Minimum=1

	// NoncurrentExpirationDays deletes a version that many days after a newer one was written.
	NoncurrentExpirationDays int32 `json:"noncurrentExpirationDays,omitempty"`
	// +kubebuilder:validation:Minimum=1

	// KeepNoncurrentVersions spares that many of a key's former versions, and deletes the older ones.
	KeepNoncurrentVersions int32 `json:"keepNoncurrentVersions,omitempty"`
	// ExpireDeleteMarkers removes a delete marker that hides no version any more.
	ExpireDeleteMarkers bool `json:"expireDeleteMarkers,omitempty"`
}

// BucketEncryption is a bucket's default encryption.
type BucketEncryption struct {
	// Type is SSE-S3, SSE-KMS or None.
	Type EncryptionType `json:"type"`
	// Key names the key of SSE-KMS.
	Key string `json:"key,omitempty"`
}

// EncryptionType is how MinIO encrypts.
//
// +kubebuilder:validation:Enum=None;SSE-S3;SSE-KMS
type EncryptionType string

// The types of encryption.
const (
	EncryptionNone EncryptionType = "None"
	EncryptionS3   EncryptionType = "SSE-S3"
	EncryptionKMS  EncryptionType = "SSE-KMS"
)

// Anonymous is what a bucket allows without keys.
//
// +kubebuilder:validation:Enum=none;download;upload;public
type Anonymous string

// The names are mc's. AnonymousDownload also allows listing, and AnonymousUpload deleting.
const (
	AnonymousNone     Anonymous = "none"
	AnonymousDownload Anonymous = "download"
	AnonymousUpload   Anonymous = "upload"
	AnonymousPublic   Anonymous = "public"
)
