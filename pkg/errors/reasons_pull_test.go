package errors

import (
	"strings"
	"testing"
)

// test/cri has containerd's own words for each cause. These are other runtimes', and mixtures.
func TestPullTexts(t *testing.T) {
	const (
		pull     = `Failed to pull image "r.test/a:1": `
		refused  = `failed to resolve reference "r.test/a:1": unexpected status: 401 Unauthorized`
		notThere = `failed to resolve reference "r.test/a:1": r.test/a:1: not found`
	)
	for text, want := range map[string]Reason{
		pull + "[" + refused + ", " + notThere + "]":                                        ImageNotFound,
		pull + "[" + refused + ", unexpected status: 429 Too Many Requests]":                RegistryRateLimited,
		pull + "[" + refused + ", dial tcp 192.0.2.1:443: i/o timeout]":                     RegistryUnreachable,
		pull + "reading manifest 1 in r.test/a: manifest unknown":                           ImageNotFound,
		pull + "requested access to the resource is denied: no":                             ImagePullDenied,
		pull + "dial tcp: lookup r.test: no such host":                                      RegistryNameNotResolved,
		pull + "dial tcp: lookup r.test on 192.0.2.1:53: read udp 192.0.2.2:1: i/o timeout": RegistryNameNotResolved,
		pull + "x509: certificate has expired or is not yet valid":                          RegistryCertificateRejected,
		pull + "remote error: tls: certificate required":                                    RegistryCertificateRejected,
		pull + "no match for platform in manifest: not found":                               WrongArchitecture,
		"Error response from daemon: manifest for r.test/a:1 not found: manifest unknown":   ImageNotFound,
		"pull access denied for r.test/a:1, repository does not exist":                      ImagePullDenied,
		"dial tcp: lookup db on 192.0.2.1:53: no such host":                                 "",
		"GET /login: 401 Unauthorized":                                                      "",
	} {
		got := Explain(text)
		if named := want == "" || want == WrongArchitecture || strings.Contains(got.Cause, "r.test/a:1"); got.Reason != want || !named {
			t.Errorf("%s:\ngot %+v, want %s", text, got, want)
		}
	}
}
