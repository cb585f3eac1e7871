package cluster

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"sluice/internal/telemetry"
	"sluice/internal/version"
)

// listTimeout ends a list that a server has accepted and does not answer.
const listTimeout = time.Minute

// Resource is the list and watch of one kind of object.
type Resource struct {
	name       string
	kubeconfig string
	selector   fields.Selector
	example    runtime.Object
	store      cache.ReflectorStore

	scope telemetry.Scope
	up    prometheus.Gauge

	// failures logs the present outage, and is nil outside one. Each outage and each new reason is logged at once.
	mu       sync.Mutex
	failures *telemetry.RateLimitedLog
	reason   metav1.StatusReason

	failing      atomic.Bool
	answered     chan struct{}
	markAnswered func()
	lastClient   atomic.Pointer[http.Client]
}

func newResource(name, kubeconfig string, scope telemetry.Scope, up *prometheus.GaugeVec) *Resource {
	r := &Resource{name: name, kubeconfig: kubeconfig, scope: scope.With("resource", name), answered: make(chan struct{})}
	r.up = up.WithLabelValues(name)
	r.markAnswered = sync.OnceFunc(func() { close(r.answered) })
	return r
}

// Answered is closed when the first list is in the cache, or has failed.
func (r *Resource) Answered() <-chan struct{} { return r.answered }

// Failing reports whether the last request failed, so that no news is to be expected soon.
func (r *Resource) Failing() bool { return r.failing.Load() }

// Run lists and watches until ctx ends.
func (r *Resource) Run(ctx context.Context) {
	// client-go would write to standard error in a format of its own. What matters is logged here.
	silent := logr.Discard()
	// The pauses are client-go's own but for the cap, which with the jitter is 15 to 30 s.
	backoff := wait.Backoff{Duration: 800 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: 15 * time.Second}
	source := listThenWatch{&cache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}}
	options := cache.ReflectorOptions{Name: r.name, Logger: &silent, Backoff: &backoff}
	cache.NewReflectorWithOptions(source, r.example, r.store, options).RunWithContext(logr.NewContext(ctx, silent))
	if client := r.lastClient.Load(); client != nil {
		utilnet.CloseIdleConnectionsFor(client.Transport)
	}
}

// listThenWatch keeps the reflector from first trying a streamed list, which many servers refuse.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (r *Resource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	request, err := r.newRequest(options)
	if err != nil {
		return nil, r.fail(ctx, err)
	}
	list, err := request.Timeout(listTimeout).Do(ctx).Get()
	if err != nil {
		return nil, r.fail(ctx, err)
	}
	return list, nil
}

func (r *Resource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	request, err := r.newRequest(options)
	if err != nil {
		return nil, r.fail(ctx, err)
	}
	events, err := request.Watch(ctx)
	if err != nil {
		return nil, r.fail(ctx, err)
	}
	r.succeed()
	return r.reportingErrors(ctx, events), nil
}

// reportingErrors passes the events on, and logs the error that may end them.
func (r *Resource) reportingErrors(ctx context.Context, events watch.Interface) watch.Interface {
	passed := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(passed)
	r.scope.Go(func() {
		defer close(passed)
		defer events.Stop()
		for {
			var event watch.Event
			var open bool
			select {
			case event, open = <-events.ResultChan():
			case <-proxy.StopChan():
			}
			if !open {
				return
			}
			if event.Type == watch.Error {
				_ = r.fail(ctx, apierrors.FromObject(event.Object)) // the reflector reads it from the event
			}
			select {
			case passed <- event:
			case <-proxy.StopChan():
			}
		}
	})
	return proxy
}

func (r *Resource) succeed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures != nil {
		r.failures.Recover("the Kubernetes API is watched again")
		r.failures = nil
	}
	r.failing.Store(false)
	r.up.Set(1)
}

// fail logs a request's error, and returns it.
func (r *Resource) fail(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		r.scope.Log.Info("the watch of the Kubernetes API has expired; listing again", "error", err)
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	reason := apierrors.ReasonForError(err)
	if r.failures == nil || reason != r.reason {
		r.failures, r.reason = r.scope.ErrorLog("cannot watch the Kubernetes API; records go on with the labels known so far"), reason
	}
	switch reason {
	case metav1.StatusReasonForbidden:
		r.failures.Fail(err, "fix", "allow list and watch of "+r.name+" in a ClusterRole")
	case metav1.StatusReasonUnauthorized:
		r.failures.Fail(fmt.Errorf("the API server does not accept the token or certificate (401): %w", err))
	default:
		r.failures.Fail(err)
	}
	r.failing.Store(true)
	r.up.Set(0)
	r.markAnswered()
	return err
}

// newRequest reads the credentials anew, so that a rotated token is used at once. Requests are minutes
// apart, and client-go shares one connection among clients with the same TLS settings.
func (r *Resource) newRequest(options metav1.ListOptions) (*rest.Request, error) {
	config, err := loadConfig(r.kubeconfig)
	if err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/api", &coreV1
	config.NegotiatedSerializer = newSerializer()
	config.UserAgent = "sluice/" + version.String()
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	r.lastClient.Store(client.Client)
	options.FieldSelector = r.selector.String()
	// Retries are the reflector's, with its back-off.
	return client.Get().Resource(r.name).VersionedParams(&options, metav1.ParameterCodec).MaxRetries(0), nil
}
