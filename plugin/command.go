// Package plugin is "kubectl lockstep". It reads status and sets annotations,
// so it does nothing that plain kubectl could not.
package plugin

import (
	"errors"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// loader returns the named Tenant, and a client of its cluster.
type loader func(cmd *cobra.Command, name string) (*v2.Tenant, client.Client, error)

// NewCommand returns the plugin's root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "kubectl-lockstep", Short: "See and steer the MinIO tenants that Lockstep runs", SilenceUsage: true,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl lockstep"},
	}
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	root.PersistentFlags().StringVar(&rules.ExplicitPath, "kubeconfig", "", "Path to the kubeconfig file")
	clientcmd.BindOverrideFlags(overrides, root.PersistentFlags(), clientcmd.RecommendedConfigOverrideFlags(""))

	load := func(cmd *cobra.Command, name string) (*v2.Tenant, client.Client, error) {
		kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
		config, err := kubeconfig.ClientConfig()
		if err != nil {
			return nil, nil, err
		}
		namespace, _, err := kubeconfig.Namespace()
		scheme := runtime.NewScheme()
		if err = errors.Join(err, corev1.AddToScheme(scheme), v2.AddToScheme(scheme)); err != nil {
			return nil, nil, err
		}
		c, err := client.New(config, client.Options{Scheme: scheme})
		if err != nil {
			return nil, nil, err
		}
		tenant := &v2.Tenant{}
		return tenant, c, c.Get(cmd.Context(), client.ObjectKey{Namespace: namespace, Name: name}, tenant)
	}
	root.AddCommand(statusCommand(load))
	root.AddCommand(annotatingCommands(load)...)
	return root
}
