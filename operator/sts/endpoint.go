package sts

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	"lockstep.local/lockstep/operator/certs"
)

// certificatePoll is how often each replica reads the certificate's Secret.
const certificatePoll = 10 * time.Second

// Options are the endpoint's settings.
type Options struct {
	// Address is where to listen.
	Address string
	// Namespace and Service are where clients find the endpoint, and ExtraHosts its other names.
	Namespace, Service string
	ExtraHosts         []string
	// AutoTLS and KeyPassword are as in certs.Endpoint.
	AutoTLS     bool
	KeyPassword string
	// MaxDuration is the longest life of credentials.
	MaxDuration time.Duration

	Signer, ClusterDomain string
	// Watched is empty if all namespaces are.
	Watched []string
}

// endpoint serves the exchange over TLS.
type endpoint struct {
	*exchange
	options     Options
	issuer      *certs.Issuer
	certificate atomic.Pointer[tls.Certificate]
	// fault is why the endpoint cannot serve, or nil.
	fault atomic.Pointer[error]
}

// Setup adds the endpoint and the keeper of PolicyBindings to mgr.
// Neither starts an informer, so a missing CRD or right cannot hold the manager up.
func Setup(mgr manager.Manager, options Options) error {
	reader, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	e := &endpoint{
		exchange: newExchange(mgr.GetClient(), reader, mgr.GetEventRecorder(names.FieldManager), dialMinIO, options),
		options:  options,
		issuer:   &certs.Issuer{Client: mgr.GetClient(), Reader: mgr.GetAPIReader(), ClusterDomain: options.ClusterDomain, Signer: options.Signer},
	}
	e.fault.Store(new(errors.New("it is starting")))
	k := newKeeper(e.exchange, func() error { return *e.fault.Load() })
	return errors.Join(v1beta1.AddToScheme(mgr.GetScheme()), mgr.Add(e), mgr.Add(manager.RunnableFunc(k.run)))
}

// NeedLeaderElection lets every replica serve.
func (*endpoint) NeedLeaderElection() bool { return false }

// Start returns no error, which would end the operator.
func (e *endpoint) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.Log.WithName("sts"))
	listener, err := net.Listen("tcp", e.options.Address)
	if err != nil {
		e.setFault(ctx, err)
		return nil
	}
	server := &http.Server{
		Handler:     e.handler(),
		TLSConfig:   &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: e.getCertificate},
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
		ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: maxBody,
	}
	go func() {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			e.setFault(ctx, err)
		}
	}()
	if _, err := e.authenticate(ctx, "probe"); errors.Is(err, errNoReviews) {
		log.FromContext(ctx).Info("the STS endpoint refuses every request: " + err.Error())
	}
	wait.UntilWithContext(ctx, e.loadCertificate, certificatePoll)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // The process ends next.
	return nil
}

func (e *endpoint) getCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := e.certificate.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the STS endpoint has no certificate")
}

// loadCertificate keeps the last good one in use when it fails.
func (e *endpoint) loadCertificate(ctx context.Context) {
	o := e.options
	service := o.Service + "." + o.Namespace + ".svc"
	certificate, err := e.issuer.EndpointCertificate(ctx, certs.Endpoint{
		Namespace: o.Namespace, Name: o.Service, Automatic: o.AutoTLS, KeyPassword: o.KeyPassword,
		Hosts: slices.Concat([]string{service + "." + o.ClusterDomain, service, o.Service + "." + o.Namespace, o.Service}, o.ExtraHosts),
	})
	if err == nil {
		e.certificate.Store(&certificate)
		if end := certificate.Leaf.NotAfter; time.Now().After(end) {
			err = fmt.Errorf("the certificate in Secret %s/%s-tls expired at %s", o.Namespace, o.Service, end.UTC().Format(time.RFC3339))
		}
	}
	if ctx.Err() == nil {
		e.setFault(ctx, err)
	}
}

func (e *endpoint) setFault(ctx context.Context, err error) {
	if before := *e.fault.Swap(&err); err != nil && (before == nil || before.Error() != err.Error()) {
		log.FromContext(ctx).Error(err, "the STS endpoint has a fault; tenants are not affected")
	}
}
