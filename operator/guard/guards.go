// Package guard judges whether an edit would leave MinIO unable to read what it
// has stored. MinIO itself accepts each such edit, and reports good health.
//
// A Memory holds what the drives depend on. An edit is compared with it by a
// table of named guards, and each Loss that is found stands until the owner
// consents to that very one. The package does no I/O.
package guard

import "slices"

// Name names a guard. Names are stored on PVCs and appear in consents, so they never change.
type Name string

// The guards.
const (
	Release       Name = "release"
	StaticKey     Name = "static-key"
	KeyServer     Name = "key-server"
	KeyName       Name = "key-name"
	KeyStore      Name = "key-store"
	RootUser      Name = "root-user"
	LDAP          Name = "ldap"
	Etcd          Name = "etcd"
	Roles         Name = "roles"
	KeycloakRealm Name = "keycloak-realm"
	RacingReads   Name = "racing-reads"
)

// guard watches some settings. Release and RacingReads have no row, as they judge no setting.
type guard struct {
	name Name
	// read returns the settings of a generation. It is nil if no generation holds them.
	read func(environment) []Setting
	// harmful returns the marks that make the step from was to is a loss.
	harmful func(was, is []mark) []mark
	// encrypts is set if MinIO encrypts with what the settings name.
	encrypts bool
	// loss ends the sentence "X would change, so ...".
	loss string
}

var guards = []guard{
	{
		name: StaticKey, read: staticKey, harmful: anyGone, encrypts: true,
		loss: "MinIO could not read the objects, users and settings that it has encrypted with the present key",
	},
	{
		name: KeyServer, read: keyServers, harmful: allGone, encrypts: true,
		loss: "MinIO could not read the objects, users and settings that it has encrypted, unless another key server has the same keys",
	},
	{
		name: KeyName, read: keyName, harmful: replaced, encrypts: true,
		loss: "MinIO could read what it has encrypted only while the key server keeps the present key and lets MinIO use it",
	},
	{
		name: KeyStore, harmful: changedOnceSet, encrypts: true,
		loss: "MinIO could not read the objects, users and settings that it has encrypted, unless KES finds the same keys there",
	},
	{
		name: RootUser, read: rootUser, harmful: anyGone,
		loss: "every access key that root has made would lose its rights",
	},
	{
		name: LDAP, read: ldap, harmful: otherUsersFound,
		loss: "users could be locked out: MinIO gives its own users no rights while LDAP is on, " +
			"and within 15 minutes deletes for good the access keys of each user whom it no longer finds",
	},
	{
		name: Etcd, read: etcd, harmful: nothingShared,
		loss: "MinIO would look for its users, policies and access keys in another place, and it moves none of them",
	},
	{
		name: Roles, read: roles, harmful: anyGone,
		loss: "a role would lose its ARN, and every access key that was made under that role its rights",
	},
	{
		name: KeycloakRealm, read: keycloakRealms, harmful: anyNew,
		loss: "within 15 minutes MinIO would delete for good the access keys of each user whom it does not find in that realm",
	},
}

// anyGone is for settings of which each guards some data. A further one does no harm.
func anyGone(was, is []mark) []mark {
	return slices.DeleteFunc(slices.Clone(was), func(m mark) bool { return slices.ContainsFunc(is, m.same) })
}

func anyNew(was, is []mark) []mark { return anyGone(is, was) }

// allGone is for the addresses of one service. While one stays, the rest are taken for its replicas.
func allGone(was, is []mark) []mark {
	if gone := anyGone(was, is); len(gone) == len(was) {
		return gone
	}
	return nil
}

// nothingShared is allGone for a service whose first use hides data too.
func nothingShared(was, is []mark) []mark {
	if len(was) == 0 {
		return is
	}
	return allGone(was, is)
}

// replaced leaves the removal of a setting to the guard of the service that it belongs to.
func replaced(was, is []mark) []mark {
	if len(is) == 0 {
		return nil
	}
	return anyGone(was, is)
}

// changedOnceSet is for settings that together name one place.
func changedOnceSet(was, is []mark) []mark {
	if len(was) == 0 {
		return nil
	}
	return slices.Concat(anyGone(was, is), anyNew(was, is))
}

// otherUsersFound lets LDAP search further bases, which loses no user. It also lets
// LDAP be turned off, after which MinIO deletes nothing and the access keys still work.
func otherUsersFound(was, is []mark) []mark {
	if len(is) == 0 && slices.ContainsFunc(was, func(m mark) bool { return m.Source == envLDAPServer }) {
		return nil
	}
	isBase := func(m mark) bool { return m.Source == envLDAPBase }
	added := anyNew(was, is)
	if slices.ContainsFunc(was, isBase) {
		added = slices.DeleteFunc(added, isBase)
	}
	return slices.Concat(anyGone(was, is), added)
}
