//go:build integration

// Package integration tests Lockstep on a real cluster, one file for each task
// of a user. Run it with "make cluster-test".
//
// These tests, here and among the unit tests, check what docs/security.md says that nobody can do.
//
//   - Gossip without the key: TestOutsidersAreIgnored, TestStreamsWithoutTheKeyStayWithinTheAgentsMemory.
//   - Rights from STS: TestWhoGetsCredentials, TestAStartingServerDropsNoDenial, TestANoisyClientSlowsOnlyItself, TestLongWorkloadIdentityWithTheAWSSDK.
//   - The tokens of pods and of the operator: TestLeastPrivilege, TestTheRecordGrantsNoRightAndPicksNoImage.
//   - A hostile MinIO: TestNoRedirectIsFollowed, TestRepliesAreBounded, TestPassesThatHangMakeWay, BenchmarkIsolation.
//   - A hostile Tenant: TestATenantReachesNoOtherNamespace, TestTheClustersCASignsOnlyOwnNames, TestOneTenantHidesNoOther, TestLongBadTenantsStallAlone.
//   - Secret values: TestLongNoSecretShows.
package integration

import (
	"testing"

	"lockstep.local/lockstep/integration/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
