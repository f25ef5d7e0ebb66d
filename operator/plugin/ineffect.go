package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/watch"
)

// getAtMost is the number of objects beyond which one list costs less than a request for each.
const getAtMost = 30

func waitCommand(connect connector) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "wait TENANT", Short: "Wait until the Tenant and its Secrets, as they are now, are in effect",
		Args: cobra.ExactArgs(1), ValidArgsFunction: connect.completeTenant,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect()
			if err != nil {
				return err
			}
			if err := c.awaitEffect(cmd, args[0], timeout); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "tenant/%s is in effect\n", args[0])
			return err
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "How long to wait; 0 means for ever")
	return cmd
}

func (c cluster) awaitEffect(cmd *cobra.Command, name string, timeout time.Duration) error {
	ctx, cancel := cancelAfter(cmd.Context(), timeout)
	defer cancel()
	steps := newSteps(cmd.ErrOrStderr())
	err := follow(ctx, cmd, func(ctx context.Context) (bool, error) {
		tenant, err := c.tenant(ctx, name)
		if err != nil {
			return false, err
		}
		view := summarize(tenant)
		unseen, err := c.unseen(ctx, tenant)
		switch {
		case err != nil:
			return false, err
		case unseen != "":
			steps.tell("waiting for the operator to see " + unseen)
			return false, nil
		case view.stalled():
			return true, &verdict{ExitStalled, plain("the tenant is stalled: " + view.headline())}
		}
		steps.tell(view.step())
		return view.State == v2.ConditionReady, nil
	})
	if errors.Is(err, context.Canceled) && cmd.Context().Err() == nil {
		return &verdict{ExitPending, plain(fmt.Sprintf("not in effect after %v: %s", timeout, steps.last))}
	}
	return err
}

// unseen names an edit on which the tenant's status does not rest yet, or is "".
func (c cluster) unseen(ctx context.Context, t *v2.Tenant) (string, error) {
	read := t.Status.Inputs
	switch {
	case t.Status.ObservedGeneration != t.Generation:
		return "the Tenant", nil
	case !maps.Equal(read.Annotations, t.OwnAnnotations()):
		return "the Tenant's annotations", nil
	}
	for kind, seen := range map[string]map[string]string{"Secret": read.Secrets, "ConfigMap": read.ConfigMaps} {
		names := slices.Sorted(maps.Keys(seen))
		live, err := c.versions(ctx, kind, names)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(names, func(name string) bool { return live[name] != seen[name] }); i >= 0 {
			return kind + " " + names[i], nil
		}
	}
	return "", nil
}

func (c cluster) versions(ctx context.Context, kind string, names []string) (map[string]string, error) {
	if len(names) <= getAtMost {
		return watch.Versions(ctx, c, kind, c.namespace, names)
	}
	list, versions := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}, map[string]string{}
	err := c.List(ctx, &list, client.InNamespace(c.namespace))
	for _, object := range list.Items {
		versions[object.Name] = object.ResourceVersion
	}
	return versions, err
}
