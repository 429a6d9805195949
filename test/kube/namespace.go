package kube

import (
	"fmt"
	"net/http"
	"net/url"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespace is one test's namespace. Its methods fail that test on any error.
type Namespace struct {
	Name    string
	cluster *Cluster
	t       T
}

// Namespace makes a new namespace. When the test ends, its workloads are deleted and awaited.
func (c *Cluster) Namespace(t T) *Namespace {
	t.Helper()
	made := corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	if err := c.Do(http.MethodPost, "/api/v1/namespaces", made, &made); err != nil {
		t.Fatalf("create a namespace: %v", err)
	}
	n := &Namespace{Name: made.Name, cluster: c, t: t}
	// Pods are refused until this exists, and a controller may be slow to make it.
	account := corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if err := c.Do(http.MethodPost, n.Path("serviceaccounts"), account, nil); !HasStatus(err, http.StatusConflict) {
		n.must(err)
	}
	// Without this a pod's token volume fails to mount, and the kubelet backs off.
	Eventually(t, "the namespace's CA certificate", func() error { return c.Get(n.Path("configmaps")+"/kube-root-ca.crt", nil) })
	t.Cleanup(n.empty)
	return n
}

// For returns the same namespace for use in a subtest.
func (n *Namespace) For(t T) *Namespace { return &Namespace{Name: n.Name, cluster: n.cluster, t: t} }

// Path is the URL path of a resource, such as "pods", in this namespace.
func (n *Namespace) Path(resource string) string {
	group := "/api/v1"
	switch resource {
	case "jobs":
		group = "/apis/batch/v1"
	case "deployments", "replicasets", "daemonsets", "statefulsets":
		group = "/apis/apps/v1"
	}
	return group + "/namespaces/" + n.Name + "/" + resource
}

func (n *Namespace) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatalf("%v", err)
	}
}

func (n *Namespace) empty() {
	err := Poll(Patience, func() error {
		for _, resource := range []string{"deployments", "daemonsets", "statefulsets", "replicasets", "jobs", "pods"} {
			if err := n.cluster.Do(http.MethodDelete, n.Path(resource)+"?propagationPolicy=Background", nil, nil); err != nil {
				return err
			}
		}
		if left := n.Pods(""); len(left) > 0 {
			return fmt.Errorf("%d pods are left, such as %s", len(left), Describe(&left[0]))
		}
		return nil
	})
	if err != nil {
		n.t.Errorf("deleting the test's pods: %v", err)
	}
}

// Create makes a Pod, Job, Deployment, DaemonSet, ConfigMap or Secret, given by pointer.
// Pods are bound to the node, and by default get one second to stop.
func (n *Namespace) Create(object any) {
	n.t.Helper()
	n.create(object, n.cluster.NodeName)
}

// Schedule is Create, with the choice of a node left to the scheduler.
func (n *Namespace) Schedule(object any) {
	n.t.Helper()
	n.create(object, "")
}

func (n *Namespace) create(object any, nodeName string) {
	n.t.Helper()
	var resource string
	spec := &corev1.PodSpec{}
	switch object := object.(type) {
	case *corev1.Pod:
		resource, spec = "pods", &object.Spec
	case *batchv1.Job:
		resource, spec = "jobs", &object.Spec.Template.Spec
	case *appsv1.Deployment:
		resource, spec = "deployments", &object.Spec.Template.Spec
	case *appsv1.DaemonSet:
		resource, spec = "daemonsets", &object.Spec.Template.Spec
	case *corev1.ConfigMap:
		resource = "configmaps"
	case *corev1.Secret:
		resource = "secrets"
	default:
		n.t.Fatalf("cannot create a %T", object)
	}
	if spec.NodeName == "" {
		spec.NodeName = nodeName
	}
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	n.must(n.cluster.Do(http.MethodPost, n.Path(resource), object, object))
}

// Get reads an object of a resource, such as "jobs", into a pointer.
func (n *Namespace) Get(resource, name string, into any) {
	n.t.Helper()
	n.must(n.cluster.Get(n.Path(resource)+"/"+name, into))
}

// Pod reads a pod.
func (n *Namespace) Pod(name string) *corev1.Pod {
	n.t.Helper()
	var pod corev1.Pod
	n.Get("pods", name, &pod)
	return &pod
}

// Pods lists the pods that match a label selector, which may be empty.
func (n *Namespace) Pods(selector string) []corev1.Pod {
	n.t.Helper()
	var list corev1.PodList
	n.must(n.cluster.Get(n.Path("pods")+"?labelSelector="+url.QueryEscape(selector), &list))
	return list.Items
}

// DeletePod deletes a pod and waits until the kubelet has let go of it.
func (n *Namespace) DeletePod(name string) {
	n.t.Helper()
	path := n.Path("pods") + "/" + name
	n.must(n.cluster.Do(http.MethodDelete, path, nil, nil))
	Eventually(n.t, "pod "+name+" to go", func() error {
		var pod corev1.Pod
		err := n.cluster.Get(path, &pod)
		switch {
		case HasStatus(err, http.StatusNotFound):
			return nil
		case err != nil:
			return err
		}
		return fmt.Errorf("still there: %s", Describe(&pod))
	})
}

// WaitPod waits until a condition, such as Running, holds for a pod, and returns the pod.
func (n *Namespace) WaitPod(name string, condition func(*corev1.Pod) bool) *corev1.Pod {
	n.t.Helper()
	var pod *corev1.Pod
	Eventually(n.t, "pod "+name, func() error {
		pod = n.Pod(name)
		switch {
		case condition(pod):
			return nil
		case Failed(pod) || Succeeded(pod):
			return fmt.Errorf("%w: %s", ErrHopeless, Describe(pod))
		}
		return fmt.Errorf("%s\n%s", Describe(pod), DescribeEvents(n.Events(name)))
	})
	return pod
}

// WaitJob waits until a Job has a condition, and returns the Job.
func (n *Namespace) WaitJob(name string, want batchv1.JobConditionType) *batchv1.Job {
	n.t.Helper()
	var job batchv1.Job
	Eventually(n.t, fmt.Sprintf("job %s to be %s", name, want), func() error {
		job = batchv1.Job{}
		n.Get("jobs", name, &job)
		for _, condition := range job.Status.Conditions {
			if condition.Type == want && condition.Status == corev1.ConditionTrue {
				return nil
			}
		}
		return fmt.Errorf("its status is %v", job.Status.String())
	})
	return &job
}

// Events lists the events of the object with this name.
func (n *Namespace) Events(name string) []corev1.Event {
	n.t.Helper()
	var list corev1.EventList
	n.must(n.cluster.Get(n.Path("events")+"?fieldSelector="+url.QueryEscape("involvedObject.name="+name), &list))
	return list.Items
}

// Logs is what "kubectl logs" prints. The container may be empty in a pod that has only one.
func (n *Namespace) Logs(pod, container string) string {
	n.t.Helper()
	var text string
	n.must(n.cluster.Get(n.Path("pods")+"/"+pod+"/log?container="+container, &text))
	return text
}
