//go:build integration

package integration

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

var (
	firstKey  = "lab:" + base64.StdEncoding.EncodeToString([]byte("the first key of thirty-two byte"))
	secondKey = "lab:" + base64.StdEncoding.EncodeToString([]byte("the other key of thirty-two byte"))

	consentInMessage = regexp.MustCompile(v2.AcceptLossAnnotation + `: "([^"]+)"`)
)

const (
	staticKey     = "MINIO_KMS_SECRET_KEY="
	sealedContent = "only the right key reads this"
)

func seal(tn *lab.Tenant) {
	tn.T.Helper()
	ctx, s3 := tn.T.Context(), tn.S3(tn.PodNames()[0])
	lab.Must(tn.T, s3.MakeBucket(ctx, "sealed", minio.MakeBucketOptions{}))
	_, err := s3.PutObject(ctx, "sealed", "object", strings.NewReader(sealedContent), int64(len(sealedContent)), minio.PutObjectOptions{ServerSideEncryption: encrypt.NewSSE()})
	lab.Must(tn.T, err)
}

func unseal(tn *lab.Tenant) error {
	object, err := tn.S3(tn.PodNames()[0]).GetObject(tn.T.Context(), "sealed", "object", minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	data, err := io.ReadAll(object)
	return errors.Join(err, lab.Equal("the encrypted object", string(data), sealedContent))
}

// planRefuses returns the consent that plan names for a manifest.
func planRefuses(tn *lab.Tenant, manifest string) string {
	tn.T.Helper()
	out, err := lab.Command(manifest, "../dist/kubectl-lockstep", "plan", "-n", tn.Namespace, "-f", "-")
	match := consentInMessage.FindStringSubmatch(out)
	if err == nil || match == nil || !strings.Contains(out, status.EditLosesData) || strings.Contains(out, "Pause:") {
		tn.T.Errorf("plan gave %v:\n%s", err, out)
		return ""
	}
	return match[1]
}

func configManifest(tn *lab.Tenant, lines ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {%s: %q}\n", tn.Object.Spec.Configuration.Name, lab.ConfigKey, tn.ConfigEnv(lines...))
}

func imageManifest(tn *lab.Tenant, image string) string {
	tenant := tn.Object.DeepCopy()
	tenant.SetGroupVersionKind(v2.GroupVersion.WithKind(v2.Kind))
	tenant.Spec.Image = image
	text, err := yaml.Marshal(tenant)
	lab.Must(tn.T, err)
	return string(text)
}

// refuses makes an edit, and returns the consent that status names. If the edit
// takes effect instead, stillReadable shows what that has cost.
func refuses(tn *lab.Tenant, edit, stillReadable func()) string {
	tn.T.Helper()
	before, committed := tn.Snapshot(), tn.Record().Committed
	edit()
	lab.Eventually(tn.T, "the edit is refused or in effect", func() error {
		if !tn.Record().Verified.Is(committed) {
			return nil
		}
		return lab.HasCondition(tn.Get(), v2.ConditionStalled, status.EditLosesData)
	})
	stillReadable()
	lab.Must(tn.T, errors.Join(before.Restarted(0), lab.Equal("the proposal", tn.Record().Proposed.ID, committed.ID)))
	return consentIn(tn)
}

func consentIn(tn *lab.Tenant) string {
	tn.T.Helper()
	return consentInMessage.FindStringSubmatch(tn.WaitCondition(v2.ConditionStalled, status.EditLosesData, v2.AcceptLossAnnotation).Message)[1]
}

func useImage(tn *lab.Tenant, image string) {
	tn.T.Helper()
	tn.Edit(func(t *v2.Tenant) { t.Spec.Image = image })
}

func TestAnUpgradeIsNotTakenBack(t *testing.T) {
	t.Parallel()
	// The tag says nothing of the release.
	old := lab.LoadImage(t, "lab.local/taken-back:latest", lab.MinIORelease(t, lab.MinIO2024December))
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Object.Spec.Image = old
	tn.Start()
	written := tn.NewLoad()
	lab.Must(t, written.Fill(t.Context(), 4))
	tn.Change(func() { useImage(tn, lab.MinIOImage) })
	tn.WaitAllDrivesSeen()
	lab.Must(t, written.Via("store-a-0").Put(t.Context(), written.Keys(load.Unversioned, 50)...))

	planned := planRefuses(tn, imageManifest(tn, old))
	consent := refuses(tn, func() { useImage(tn, old) }, func() { written.Check("store-a-0") })
	lab.Must(t, lab.Equal("the consent that plan named", planned, consent))
	before := tn.Snapshot()
	useImage(tn, lab.MinIOImage)
	tn.WaitReady()
	lab.Must(t, before.Restarted(0))
}

func TestAKeyIsNotChangedWithoutConsent(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Config = []string{staticKey + firstKey}
	seal(tn.Start())
	readable := func() { lab.Must(t, unseal(tn)) }

	planned := planRefuses(tn, configManifest(tn))
	removal := refuses(tn, func() { tn.SetConfig() }, readable)
	lab.Must(t, lab.Equal("the consent that plan named", planned, removal))
	tn.SetConfig(tn.Config...)
	tn.WaitReady()

	change := refuses(tn, func() {
		tn.Annotate(v2.AcceptLossAnnotation, removal)
		tn.SetConfig(staticKey + secondKey)
	}, readable)
	tn.Annotate(v2.AcceptLossAnnotation, change)
	// The users were encrypted with the first key too.
	tn.WaitCondition(v2.ConditionReconciling, status.PodProblem, "loaded its users")
	lab.Must(t, errors.Join(lab.Equal("the object reads with another key", unseal(tn) == nil, false), tn.Conceals(firstKey[4:]), tn.Conceals(secondKey[4:])))
}
