package kube

import (
	"context"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

const (
	credentialsInterval = 5 * time.Second
	listTimeout         = 30 * time.Second
)

// watch keeps the node's pods current until ctx ends. The client is the dynamic one, since the
// typed ones would link in every kind that Kubernetes has.
func (n *Node) watch(ctx context.Context) {
	client, err := n.connect()
	for ; err != nil; client, err = n.connect() { // a kubeconfig may be written later
		n.report(ctx, err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(credentialsInterval):
		}
	}
	pods := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "pods"})
	here := fields.OneTermEqualSelector("spec.nodeName", n.options.Name).String()
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = here
			limited, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			list, err := pods.List(limited, options)
			if err != nil {
				n.report(ctx, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = here
			attempt := &attempt{}
			events, err := pods.Watch(context.WithValue(ctx, attemptKey{}, attempt), options)
			if err != nil {
				attempt.err = err
			}
			n.report(ctx, attempt.err)
			return events, err
		},
	}
	silent := klog.Logger{}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, listsFirst{}), &unstructured.Unstructured{}, store{n},
		cache.ReflectorOptions{Logger: &silent}).RunWithContext(klog.NewContext(ctx, silent))
}

func (n *Node) connect() (*dynamic.DynamicClient, error) {
	var config *rest.Config
	var err error
	if path := n.options.Kubeconfig; path != "" {
		config, err = clientcmd.BuildConfigFromFlags("", path)
	} else if config, err = rest.InClusterConfig(); err != nil {
		err = fmt.Errorf("%w; outside a pod, set 'kubernetes.kubeconfig'", err)
	}
	if err != nil {
		return nil, err
	}
	config.UserAgent, config.WarningHandler = "underspan", rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return errorRecorder{next} })
	return dynamic.NewForConfig(config)
}

// listsFirst has the reflector list and then watch, so that a watch which opens proves the pods current.
type listsFirst struct{}

func (listsFirst) IsWatchListSemanticsUnSupported() bool { return true }

// attempt holds the transport's error for a watch, since the client passes off a timeout or a
// broken connection as a watch with no events.
type attempt struct{ err error }

type attemptKey struct{}

type errorRecorder struct{ next http.RoundTripper }

func (w errorRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(request)
	if a, ok := request.Context().Value(attemptKey{}).(*attempt); ok {
		a.err = err
	}
	return response, err
}

// store applies the reflector's events to the Node.
type store struct{ *Node }

func (s store) Add(object any) error { return s.Update(object) }

func (s store) Update(object any) error {
	s.change(func(r *podTable) { r.put(object.(*unstructured.Unstructured)) })
	return nil
}

func (s store) Delete(object any) error {
	s.change(func(r *podTable) { r.remove(object.(*unstructured.Unstructured).GetUID(), time.Now()) })
	return nil
}

func (s store) Replace(objects []any, _ string) error {
	s.change(func(r *podTable) {
		for uid := range r.entries {
			r.remove(uid, time.Now())
		}
		for _, object := range objects {
			r.put(object.(*unstructured.Unstructured))
		}
	})
	return nil
}

func (store) Resync() error { return nil }
