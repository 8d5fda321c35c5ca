package trigger

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"harness/internal/config"
)

// The examples that GitHub ("Validating webhook deliveries") and Standard Webhooks publish.
const (
	githubSecret = "It's a Secret to Everybody"
	githubBody   = "Hello, World!"
	githubMAC    = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

	standardSecret    = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	standardBody      = `{"test": 2432232314}`
	standardSignature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	standardTime      = 1614265330
)

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return header
}

type vector struct {
	hook        config.Webhook
	name, value string
	body        string
}

func vectors() []vector {
	return []vector{
		{config.Webhook{Verify: "github", Secret: githubSecret}, "X-Hub-Signature-256", "sha256=" + githubMAC, githubBody},
		{config.Webhook{Verify: "gitea", Secret: githubSecret}, "X-Gitea-Signature", githubMAC, githubBody},
		{ // RFC 4231, test case 2
			config.Webhook{Verify: "hmac-sha256", Secret: "Jefe", SignatureHeader: "x-sig", SignaturePrefix: "v0="},
			"X-Sig", "v0=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843", "what do ya want for nothing?",
		},
		{config.Webhook{Verify: "standard-webhooks", Secret: standardSecret}, "webhook-signature", standardSignature, standardBody},
		{config.Webhook{Verify: "gitlab", Secret: "token"}, "X-Gitlab-Token", "token", ""},
		{config.Webhook{Verify: "bearer", Secret: "token"}, "Authorization", "bEARER token", ""},
	}
}

func (v vector) passes(body string, skew int64, values ...string) bool {
	header := headers("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp", "1614265330")
	for _, value := range values {
		header.Add(v.name, value)
	}
	return verify(&v.hook, header, []byte(body), time.Unix(standardTime+skew, 0)) == nil
}

func TestEachSchemeTakesItsVectorAndNothingNearIt(t *testing.T) {
	for _, v := range vectors() {
		t.Run(string(v.hook.Verify), func(t *testing.T) {
			equal(t, v.passes(v.body, 0, v.value), true)
			for _, values := range [][]string{nil, {""}, {v.value, v.value}, {v.value[1:]}, {v.value + "00"}, {v.value[:len(v.value)-2]}} {
				if v.passes(v.body, 0, values...) {
					t.Errorf("%q passes", values)
				}
			}
			if v.body != "" && v.passes(v.body+" ", 0, v.value) {
				t.Error("a changed body passes")
			}
			v.hook.Secret = ""
			equal(t, v.passes(v.body, 0, "") || v.passes(v.body, 0, "Bearer "), false)
		})
	}
}

func TestStandardWebhooksTimestampsAndRotation(t *testing.T) {
	v := vectors()[3]
	for skew, want := range map[int64]bool{-301: false, -300: true, 300: true, 301: false} {
		equal(t, v.passes(v.body, skew, v.value), want)
	}
	equal(t, v.passes(v.body, 0, "v1a,AAAA v1,AAAA "+v.value+" v1,BBBB"), true)
	equal(t, v.passes(v.body, 0, strings.Replace(v.value, "v1", "v2", 1)), false)
}

func FuzzVerify(f *testing.F) {
	for _, v := range vectors() {
		f.Add(v.value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, v := range vectors() {
			secretPart := strings.ToLower(v.value[len(v.value)-5:])
			if v.passes(v.body, 0, value) && !strings.Contains(strings.ToLower(value), secretPart) {
				t.Errorf("%s takes %q", v.hook.Verify, value)
			}
		}
	})
}
