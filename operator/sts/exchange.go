// Package sts exchanges a service account's token for temporary credentials of
// a tenant, as PolicyBindings allow. It reads everything for each request and
// needs no lease, so every replica serves, and no fault of it reaches the reconciler.
//
// The credentials are sessions of a MinIO user, their parent, that has the bound policies.
// The leader takes those away, or removes the parent, when bindings change.
package sts

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
)

// Audience is the one audience of tokens that the endpoint takes.
const Audience = "sts.min.io"

const (
	requestTimeout = 15 * time.Second
	// iamTimeout lets a request outwait a server that is loading its users. SDKs give up after a few quick refusals.
	iamTimeout = 10 * time.Second
	// maxClockSkew is the most that MinIO allows between its clock and a request's.
	maxClockSkew = 15 * time.Minute
)

// exchange answers requests for credentials.
type exchange struct {
	client client.Client
	// reader is uncached, so that a deleted binding grants nothing from that moment.
	reader   client.WithWatch
	recorder events.EventRecorder
	dial     dialer
	// namespaces is empty if all are watched.
	namespaces    []string
	clusterDomain string
	maxDuration   time.Duration

	limits *limits
	// deployments holds the deployment IDs of tenants, which are dear to ask for.
	deployments *expirable.LRU[types.UID, string]
}

func newExchange(writer client.Client, reader client.WithWatch, recorder events.EventRecorder, dial dialer, options Options) *exchange {
	return &exchange{
		client: writer, reader: reader, recorder: recorder, dial: dial,
		namespaces: options.Watched, clusterDomain: options.ClusterDomain, maxDuration: options.MaxDuration,
		limits: newLimits(), deployments: expirable.NewLRU[types.UID, string](remembered, nil, fullPoll),
	}
}

func (e *exchange) handler() http.Handler {
	serve := func(w http.ResponseWriter, r *http.Request) {
		id := rand.Text()
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		var caller v1beta1.Application
		req, err := parseRequest(w, r)
		if err == nil {
			caller, err = e.limits.admit(r.RemoteAddr, req.token, func() (v1beta1.Application, error) { return e.authenticate(ctx, req.token) })
		}
		if err == nil {
			err = e.answer(ctx, w, id, caller, req)
		}
		if err == nil {
			return
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			log.FromContext(ctx).Error(err, "cannot issue credentials", "request", id, "namespace", req.namespace)
			refused = unavailable("credentials cannot be issued now; the operator's log has the cause, under request %s", id)
		}
		writeRefusal(w, id, refused)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /sts/{namespace}", serve)
	mux.HandleFunc("POST /sts/{namespace}/{$}", serve) // AWS's SDKs add a slash.
	mux.HandleFunc("POST /sts/{namespace}/{tenant}", serve)
	mux.HandleFunc("POST /sts/{namespace}/{tenant}/{$}", serve)
	return mux
}

func (e *exchange) answer(ctx context.Context, w http.ResponseWriter, id string, caller v1beta1.Application, req request) error {
	tenant, g, err := e.authorize(ctx, caller, req)
	if err != nil {
		return err
	}
	s, err := e.connect(ctx, tenant)
	if err != nil {
		return err
	}
	parent, document, err := s.prepare(ctx, g, req.policy)
	if err != nil {
		return err
	}
	// SDKs go by the expiry that they are given, so one that asks for too much is better served than refused.
	session, err := s.NewSession(ctx, parent, s.password(parent), document, min(req.lifetime, e.maxDuration))
	if _, malformed := errors.AsType[*minio.PolicyRefused](err); malformed {
		return badRequest("MalformedPolicyDocument", "%v", err)
	} else if err != nil {
		return err
	}
	if time.Until(session.Expires) > e.maxDuration+maxClockSkew {
		return s.tooLong()
	}
	log.FromContext(ctx).Info("issued credentials", "request", id, "to", subject(caller), "tenant", client.ObjectKeyFromObject(tenant),
		"policies", g.policies, "parent", parent, "accessKey", session.AccessKey, "expires", session.Expires)
	writeSession(w, id, subject(caller), session)
	return nil
}

const accountPrefix = "system:serviceaccount:"

func subject(a v1beta1.Application) string {
	return accountPrefix + a.Namespace + ":" + a.ServiceAccount
}

// errNoReviews is the state of an operator that was installed with Roles only.
var errNoReviews = unavailable("the operator may not create TokenReviews, so it can verify no token; set the chart's value sts.reviewTokens to true")

func (e *exchange) authenticate(ctx context.Context, token string) (v1beta1.Application, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{Audience}}}
	if err := e.client.Create(ctx, review); apierrors.IsForbidden(err) {
		return v1beta1.Application{}, errNoReviews
	} else if err != nil {
		return v1beta1.Application{}, fmt.Errorf("review a token: %w", err)
	}
	// An authenticator that knows nothing of audiences accepts the API server's tokens, and names none.
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, Audience) {
		return v1beta1.Application{}, badRequest("InvalidIdentityToken", "the token is not valid, has expired, or is not for the audience %s", Audience)
	}
	account, isAccount := strings.CutPrefix(review.Status.User.Username, accountPrefix)
	namespace, name, _ := strings.Cut(account, ":")
	if !isAccount || namespace == "" || name == "" {
		return v1beta1.Application{}, badRequest("InvalidIdentityToken", "the token is not a service account's")
	}
	return v1beta1.Application{Namespace: namespace, ServiceAccount: name}, nil
}

func (e *exchange) watches(namespace string) bool {
	return len(validation.IsDNS1123Label(namespace)) == 0 && (len(e.namespaces) == 0 || slices.Contains(e.namespaces, namespace))
}
