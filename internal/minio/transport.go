package minio

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
)

const (
	adminPrefix = "/minio/admin/"
	maxHeaders  = 64 << 10
)

// bounded is the transport of every request to a server. The libraries above it
// follow redirects, read replies whole and sleep after some failures, and have no setting against that.
type bounded struct {
	next http.RoundTripper
	// tenant is the same for all servers of one tenant.
	tenant string
}

var (
	redirects = []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}
	// madmin sleeps for up to a second after these, even if it has no try left.
	sleptOn = []int{http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable}
)

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	admin := strings.HasPrefix(request.URL.Path, adminPrefix)
	response, err := b.next.RoundTrip(request)
	if err == nil && slices.Contains(redirects, response.StatusCode) {
		_ = response.Body.Close()
		err = fmt.Errorf("the server answers with a redirect (%d), which is never followed", response.StatusCode)
	}
	if err != nil && admin {
		return nil, final{err}
	}
	if err != nil {
		return nil, err
	}
	if admin && slices.Contains(sleptOn, response.StatusCode) {
		// The error is made of the body and the status text, which both stay.
		response.StatusCode = http.StatusInternalServerError
	}
	response.Body = newReply(request, response.Body, b.tenant)
	return response, nil
}

// final is an error that madmin returns at once, which it does only for a refused connection.
type final struct{ cause error }

func (f final) Is(target error) bool { return target == syscall.ECONNREFUSED }
func (f final) Unwrap() error        { return f.cause }

// Error avoids "EOF", because madmin replaces an error that says so.
func (f final) Error() string {
	return strings.ReplaceAll(f.cause.Error(), "EOF", "end of the connection")
}
