//go:build integration && long

package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
)

// s3Programs each store the file "large", fetch it again and compare, with their default settings.
var s3Programs = map[string]string{
	"aws":    `aws s3 cp --no-progress ../large s3://aws/large && aws s3 cp --no-progress s3://aws/large back`,
	"boto3":  `"$LAB_BIN/../boto3/bin/python3" -c "import boto3; s3 = boto3.client('s3'); s3.upload_file('../large', 'boto3', 'large'); s3.download_file('boto3', 'large', 'back')"`,
	"rclone": `rclone copyto --ignore-times ../large lab:rclone/large && rclone copyto lab:rclone/large back`,
	"restic": `export RESTIC_REPOSITORY=s3:$AWS_ENDPOINT_URL/restic/$RANDOM$RANDOM; restic init && restic backup --stdin --stdin-filename large <../large && restic dump latest large >back && mc rm -r --force "lab/${RESTIC_REPOSITORY#s3:$AWS_ENDPOINT_URL/}"`,
	"mc":     `mc cp ../large lab/minio-go/large && mc cp lab/minio-go/large back`,
}

// It has the machine to itself, as each program takes all that it can get.
func TestLongS3ProgramsFailNoCommand(t *testing.T) {
	const changes, size = 3, 256 << 20
	if _, err := exec.LookPath("aws"); err != nil {
		t.Skip("the programs are missing; tools.sh installs them only with micromamba")
	}
	tn, dir := lab.NewTenant(t, fourServers()).Start(), t.TempDir()
	tn.WaitAllDrivesSeen()
	large := make([]byte, size)
	_, _ = rand.Read(large)
	lab.Must(t, os.WriteFile(filepath.Join(dir, "large"), large, 0o600))
	env := append(os.Environ(), "HOME="+dir, "AWS_ENDPOINT_URL="+tn.URL(), "AWS_ACCESS_KEY_ID="+tn.User, "AWS_SECRET_ACCESS_KEY="+tn.Password,
		"AWS_DEFAULT_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true", "RESTIC_PASSWORD=lab",
		"RCLONE_CONFIG_LAB_TYPE=s3", "RCLONE_CONFIG_LAB_PROVIDER=Minio", "RCLONE_CONFIG_LAB_ENV_AUTH=true", "RCLONE_CONFIG_LAB_ENDPOINT="+tn.URL(),
		"MC_HOST_lab="+strings.Replace(tn.URL(), "://", "://"+tn.User+":"+tn.Password+"@", 1))
	for name, script := range s3Programs {
		t.Run(name, func(t *testing.T) {
			tn, bucket, work := tn.In(t), strings.Replace(name, "mc", "minio-go", 1), filepath.Join(dir, name)
			lab.Must(t, os.Mkdir(work, 0o700))
			lab.Must(t, tn.S3(lab.Service).MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}))
			// Without a wait, the stop is sure to meet requests in flight.
			tn.Kubectl("patch", "tenant", tn.Name, "--type=merge", "-p", `{"spec": {"restart": {"waitForRequestsSeconds": 0}}}`)
			var done atomic.Bool
			var running sync.WaitGroup
			defer func() { done.Store(true); running.Wait() }()
			running.Go(func() {
				for n := 1; ; n++ {
					command := exec.CommandContext(t.Context(), "bash", "-c", "rm -f back; "+script+" && cmp ../large back")
					command.Dir, command.Env = work, env
					if output, err := command.CombinedOutput(); err != nil {
						t.Errorf("run %d: %v\n%s", n, err, output)
						return
					}
					if done.Load() {
						t.Log(fmt.Sprint(n, " runs through ", changes, " restarts"))
						return
					}
				}
			})
			for range changes {
				configChange(tn).complete(tn)
			}
			done.Store(true)
			running.Wait()
			tn.MC("rb", "--force", "lab/"+bucket)
		})
	}
}
