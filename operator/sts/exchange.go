// Package sts exchanges a service account's token for temporary credentials of
// a tenant, as PolicyBindings allow. It reads everything for each request and
// needs no lease, so every replica serves, and no fault of it reaches the reconciler.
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

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	"lockstep.local/lockstep/operator/sts/policy"
)

// Audience is the one audience of tokens that the endpoint takes.
const Audience = "sts.min.io"

const (
	requestTimeout = 15 * time.Second
	// Anyone can make us ask the API server about a token.
	requestsPerSecond = 100
	requestBurst      = 500
)

// exchange answers requests for credentials.
type exchange struct {
	client client.Client
	// reader is uncached, so that a deleted binding grants nothing from that moment.
	reader client.Reader
	// namespaces is empty if all are watched.
	namespaces    []string
	clusterDomain string
	dial          dialer
}

func (e *exchange) handler() http.Handler {
	limiter := flowcontrol.NewTokenBucketPassiveRateLimiter(requestsPerSecond, requestBurst)
	serve := func(w http.ResponseWriter, r *http.Request) {
		id := rand.Text()
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		req, err := parseRequest(w, r)
		if err == nil && !limiter.TryAccept() {
			err = &refusal{http.StatusTooManyRequests, "Throttling", "too many requests"}
		}
		if err == nil {
			err = e.answer(ctx, w, id, req)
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

func (e *exchange) answer(ctx context.Context, w http.ResponseWriter, id string, req request) error {
	caller, err := e.authenticate(ctx, req.token)
	if err != nil {
		return err
	}
	tenant, policyNames, err := e.authorize(ctx, caller, req)
	if err != nil {
		return err
	}
	server, err := e.connect(ctx, tenant)
	if err != nil {
		return err
	}
	bound, missing, err := readPolicies(ctx, server, policyNames)
	if err != nil {
		return err
	}
	var session minio.Session
	document, err := policy.Session(bound, req.policy)
	if err == nil {
		session, err = server.NewSession(ctx, document, req.lifetime)
	}
	_, malformed := errors.AsType[*minio.PolicyRefused](err)
	switch {
	case errors.Is(err, policy.ErrNothingAllowed) && len(missing) > 0:
		return denied("%v: MinIO has no policy %s", err, strings.Join(missing, ", "))
	case errors.Is(err, policy.ErrNothingAllowed) && req.policy != nil:
		return denied("the bound policies allow nothing of what Policy asks for")
	case errors.Is(err, policy.ErrNothingAllowed):
		return denied("%v", err)
	case errors.Is(err, policy.ErrTooLarge):
		return badRequest("PackedPolicyTooLarge", "%v", err)
	case malformed:
		return badRequest("MalformedPolicyDocument", "%v", err)
	case err != nil:
		return err
	}
	// MinIO's audit log knows only the access key, and root as its parent.
	log.FromContext(ctx).Info("issued credentials", "request", id, "to", subject(caller), "tenant", client.ObjectKeyFromObject(tenant),
		"policies", policyNames, "accessKey", session.AccessKey, "expires", session.Expires)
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
