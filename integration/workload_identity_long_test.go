//go:build integration && long

package integration

import (
	"testing"

	"lockstep.local/lockstep/integration/lab"
)

func TestLongWorkloadIdentityWithRolesOnly(t *testing.T) {
	lab.Serial(t)
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	app := startApplication(tn)
	token := app.token("sts")
	t.Cleanup(func() { upgradeChart(t) })

	former := "sts." + tn.Namespace + ".svc.cluster.local"
	upgradeChart(t, "sts.extraHosts={"+former+"}")
	tn.Kubectl("create", "service", "externalname", "sts", "--external-name", app.sts)
	lab.Eventually(t, "the endpoint answers under a former name", func() error {
		_, err := application{tn, app.web, former}.login(token, "")
		return err
	})

	rolesOnly := []string{"watchedNamespaces={" + tn.Namespace + "}", "autoCert.signer=none"}
	upgradeChart(t, rolesOnly...)
	lab.Eventually(t, "the endpoint says what it lacks", func() error {
		_, err := app.login(token, "")
		return refusedWith(err, "ServiceUnavailable", "sts.reviewTokens")
	})
	app.waitBinding("may not create TokenReviews")
	tn.WaitReady()

	upgradeChart(t, append(rolesOnly, "sts.reviewTokens=true")...)
	app.waitBinding("gets own-bucket")
	session, err := app.login(token, "")
	lab.Must(t, err)
	lab.Must(t, lab.Equal("writes", app.mayWrite(session), "own/in/x own/x"))

	lab.Run(t, "helm", "uninstall", "--wait", "--namespace", lab.OperatorNamespace, lab.Release)
	lab.Must(t, lab.Equal("the binding is being deleted", tn.Kubectl("get", "policybinding", "app", "--output", "jsonpath={.metadata.deletionTimestamp}"), ""))
}
