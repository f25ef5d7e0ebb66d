//go:build integration

package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// What cluster.sh sets up.
const (
	MinIOImage        = "lab.local/minio:RELEASE.2025-01-20T14-49-07Z"
	OperatorNamespace = "lockstep-system"
	Release           = "lockstep"
	clusterDomain     = "cluster.local"
)

// Client reads and writes as the cluster's administrator, without a cache.
var Client client.WithWatch

func labPath(elem ...string) string {
	return filepath.Join(os.Getenv("LAB_DIR"), filepath.Join(elem...))
}

// Main is the body of TestMain.
func Main(m *testing.M) {
	err := Connect()
	if err == nil {
		err = createStorageClass(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	go watchServers()
	go keepLogs()
	go provisionVolumes()
	m.Run()
}

// Connect sets Client.
func Connect() error {
	// Anywhere else, a pod's address would belong to a stranger.
	if init, _ := os.ReadFile("/proc/1/cmdline"); !bytes.Contains(init, []byte("lab/node.sh")) {
		return errors.New(`this runs only on the lab's node: use "make cluster-test" or "make demo"`)
	}
	ctrllog.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", labPath("kubeconfig"))
	if err != nil {
		return err
	}
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return betweenOutages{next} })
	known := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(known), v2.AddToScheme(known)); err != nil {
		return err
	}
	Client, err = client.NewWithWatch(config, client.Options{Scheme: known})
	return err
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Command runs a program of the node, such as kubectl, helm or ctr, and returns all that it printed.
func Command(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return string(out), err
}

// Run is Command for a program that must succeed.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := Command("", program, args...)
	Must(t, err)
	return out
}

// RequireIP skips the test unless the lab has this LAB_IP. The Makefile runs such tests on a lab of their own.
func RequireIP(t testing.TB, families string) {
	if os.Getenv("LAB_IP") != families {
		t.Skip("needs LAB_IP=" + families)
	}
}

// Serial panics in a parallel test, whose neighbours would share the fault.
func Serial(t testing.TB) { t.Setenv("LAB_SERIAL", t.Name()) }

// StopOperator scales the operator to zero until start is called or the test ends.
func StopOperator(t testing.TB) (start func()) {
	t.Helper()
	Serial(t)
	start = undo(t, func() { scaleOperator(t, 1) })
	scaleOperator(t, 0)
	return start
}

func scaleOperator(t testing.TB, replicas int) {
	t.Helper()
	deployment := &appsv1.Deployment{}
	deployment.Namespace, deployment.Name = OperatorNamespace, Release
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	Must(t, Client.Patch(context.Background(), deployment, client.RawPatch(types.MergePatchType, patch)))
	Eventually(t, "the operator is scaled", func() error { return Equal("processes", len(operators()), replicas) })
}

// OperatorPods lists the pods of the chart's Deployment.
func OperatorPods(t testing.TB) []corev1.Pod {
	t.Helper()
	var list corev1.PodList
	// Not the test's context, which has ended by the time of a cleanup.
	Must(t, Client.List(context.Background(), &list, client.InNamespace(OperatorNamespace)))
	return list.Items
}

func operators() []process { return findProcesses(OperatorNamespace, "", names.OperatorBinary) }

// KillOperator ends the operator with SIGKILL and has its pod replaced, which
// spares later tests kubelet's back-off. The successor must wait for the lease.
func KillOperator(t testing.TB) {
	t.Helper()
	Serial(t)
	Eventually(t, "an operator runs", func() error { return Equal("processes", len(operators()), 1) })
	for _, p := range operators() {
		Must(t, syscall.Kill(p.pid, syscall.SIGKILL))
	}
	Must(t, Client.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(OperatorNamespace)))
}

// StopAPIServer kills the API server and keeps it down until start is called or
// the test ends. start returns once it is ready again.
func StopAPIServer(t testing.TB) (start func()) {
	t.Helper()
	Serial(t)
	text, err := os.ReadFile(labPath("apiserver.pid"))
	Must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	Must(t, err)
	Must(t, os.WriteFile(labPath("apiserver.stopped"), nil, 0o600))
	start = undo(t, func() {
		Must(t, os.Remove(labPath("apiserver.stopped")))
		Eventually(t, "the API server is ready", func() error {
			_, err := Command("", "kubectl", "get", "--raw", "/readyz")
			return err
		})
	})
	Must(t, syscall.Kill(pid, syscall.SIGKILL))
	return start
}

// undo returns a function that runs f once: when called, or else when the test ends.
func undo(t testing.TB, f func()) func() {
	done := false
	once := func() {
		if !done {
			done = true
			f()
		}
	}
	t.Cleanup(once)
	return once
}
