package sts

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/sts/policy"
)

const (
	apiVersion = "2011-06-15"
	action     = "AssumeRoleWithWebIdentity"

	maxBody = 64 << 10
	// maxRequestedPolicy allows for white space. What counts in the end is policy.MaxSize.
	maxRequestedPolicy = 8 << 10

	defaultSeconds = 3600
	minSeconds     = 900
	maxSeconds     = 365 * 24 * 3600
)

// ParseMaxDuration reads the longest life that the cluster's administrator allows credentials.
func ParseMaxDuration(text string) (time.Duration, error) {
	limit, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || limit < minSeconds*time.Second || limit > maxSeconds*time.Second {
		return 0, fmt.Errorf("%q is not a duration from 15m to 8760h, which are MinIO's limits", text)
	}
	return limit, nil
}

// refusal is an error in the terms of AWS STS. The caller sees its message.
type refusal struct {
	status  int
	code    string
	message string
}

func (r *refusal) Error() string { return r.message }

func badRequest(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func denied(format string, args ...any) *refusal {
	return &refusal{http.StatusForbidden, "AccessDenied", fmt.Sprintf(format, args...)}
}

func unavailable(format string, args ...any) *refusal {
	return &refusal{http.StatusServiceUnavailable, "ServiceUnavailable", fmt.Sprintf(format, args...)}
}

// request is a call of AssumeRoleWithWebIdentity.
type request struct {
	// tenant is "" for the namespace's main tenant.
	namespace, tenant string
	token             string
	lifetime          time.Duration
	// policy is nil if the caller passed none.
	policy *policy.Policy
}

func parseRequest(w http.ResponseWriter, r *http.Request) (request, error) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	if r.ParseForm() != nil { // Its message may quote the token.
		return request{}, badRequest("InvalidParameterValue", "the request is not a form of at most %d bytes", maxBody)
	}
	req := request{
		namespace: r.PathValue("namespace"), tenant: r.PathValue("tenant"),
		token: strings.TrimSpace(r.Form.Get("WebIdentityToken")), lifetime: defaultSeconds * time.Second,
	}
	switch {
	case r.Form.Get("Version") != apiVersion:
		return request{}, badRequest("MissingParameter", "Version must be %s", apiVersion)
	case r.Form.Get("Action") != action:
		return request{}, badRequest("InvalidParameterValue", "Action must be %s", action)
	case req.token == "":
		return request{}, badRequest("MissingParameter", "WebIdentityToken is missing")
	case len(r.Form["Policy"]) > 1, r.Form.Has("PolicyArns.member.1.arn"):
		// To ignore a restriction would give the caller more than it asked for.
		return request{}, badRequest("InvalidParameterValue", "pass one Policy at most, and no PolicyArns")
	}
	if text := r.Form.Get("DurationSeconds"); text != "" {
		seconds, err := strconv.Atoi(text)
		if err != nil || seconds < minSeconds || seconds > maxSeconds {
			return request{}, badRequest("InvalidParameterValue", "DurationSeconds must be from %d to %d", minSeconds, maxSeconds)
		}
		req.lifetime = time.Duration(seconds) * time.Second
	}
	if text := r.Form.Get("Policy"); len(text) > maxRequestedPolicy {
		return request{}, badRequest("PackedPolicyTooLarge", "Policy is longer than %d bytes", maxRequestedPolicy)
	} else if text != "" {
		parsed, err := policy.Parse([]byte(text))
		if err != nil {
			return request{}, badRequest("MalformedPolicyDocument", "Policy: %v", err)
		}
		req.policy = &parsed
	}
	return req, nil
}

func writeSession(w http.ResponseWriter, requestID, subject string, session minio.Session) {
	var response credentials.AssumeRoleWithWebIdentityResponse
	issued := &response.Result.Credentials
	issued.AccessKey, issued.SecretKey, issued.SessionToken, issued.Expiration = session.AccessKey, session.SecretKey, session.Token, session.Expires.UTC()
	response.Result.SubjectFromWebIdentityToken, response.Result.Audience, response.ResponseMetadata.RequestID = subject, Audience, requestID
	write(w, http.StatusOK, requestID, response)
}

func writeRefusal(w http.ResponseWriter, requestID string, refused *refusal) {
	response := credentials.ErrorResponse{RequestID: requestID}
	response.STSError.Code, response.STSError.Message = refused.code, refused.message
	write(w, refused.status, requestID, response)
}

func write[T credentials.AssumeRoleWithWebIdentityResponse | credentials.ErrorResponse](w http.ResponseWriter, status int, requestID string, body T) {
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Amz-Request-Id", requestID)
	w.WriteHeader(status)
	// A failed write means that the caller has gone.
	_, _ = io.WriteString(w, xml.Header)
	_ = xml.NewEncoder(w).Encode(body)
}
