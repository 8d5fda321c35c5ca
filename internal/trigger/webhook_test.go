package trigger

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"harness/internal/config"
)

type site struct {
	*Sources
	fleet  *fleet
	cfg    *config.Config
	url    string
	client *http.Client
}

func newSite(t testing.TB, adjust func(*site, *config.Webhook)) *site {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	hook := &config.Webhook{Name: "ci", Verify: "github", Secret: githubSecret, MaxBody: 1 << 20, Enabled: true}
	s := &site{
		fleet: newFleet(t), url: "http://" + listener.Addr().String(),
		cfg:    &config.Config{Harnesses: boundTo("webhook.ci"), Webhooks: []*config.Webhook{hook}},
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxInFlight}},
	}
	s.Sources = s.fleet.sources(t, Options{Listener: listener})
	t.Cleanup(s.client.CloseIdleConnections)
	if adjust != nil {
		adjust(s, hook)
	}
	s.Apply(s.cfg)
	return s
}

func signed(id, event, body string) http.Header {
	return headers("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac([]byte(githubSecret), "", []byte(body))),
		"X-GitHub-Delivery", id, "X-GitHub-Event", event, "Content-Type", "application/json; charset=utf-8", "Cookie", "private")
}

// call returns "STATUS BODY".
func (s *site) call(method, path string, header http.Header, body io.Reader) (string, http.Header) {
	request := must(http.NewRequest(method, s.url+path, body))
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return err.Error(), nil
	}
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(must(io.ReadAll(response.Body))))), response.Header
}

func (s *site) deliver(id, event, body string) string {
	answer, _ := s.call(http.MethodPost, "/hooks/ci", signed(id, event, body), strings.NewReader(body))
	return answer
}

func TestWebhookChecksInOrderAndCountsEach(t *testing.T) {
	s := newSite(t, func(_ *site, w *config.Webhook) {
		w.MaxBody, w.Events, w.RateLimit = 1000, []string{"pull_request"}, config.RateLimit{Count: 1, Per: time.Hour}
		w.TrustedActors = []string{"OCTO"}
	})
	big := strings.Repeat("x", 1001)
	for _, body := range []io.Reader{strings.NewReader(big), io.MultiReader(strings.NewReader(big))} { // sized, then chunked
		answer, _ := s.call(http.MethodPost, "/hooks/ci", headers(), body)
		equal(t, answer, `413 {"error":"payload_too_large"}`)
	}
	answer, _ := s.call(http.MethodPost, "/hooks/ci?token=private", signed("a", "push", "{}"), strings.NewReader("{ }"))
	equal(t, answer, `401 {"error":"unauthorized"}`)
	equal(t, s.deliver("a", "push", "{}"), `202 {"webhook":"ci","decision":"ignored"}`)
	equal(t, s.deliver("a", "pull_request", pullRequest), `202 {"webhook":"ci","event_id":"a","decision":"fired","firings":[{"harness":"job","decision":"started","run_id":1}]}`)
	s.Apply(s.cfg) // keeps the empty bucket
	equal(t, s.deliver("a", "pull_request", "{}"), `202 {"webhook":"ci","event_id":"a","decision":"duplicate"}`)
	answer, header := s.call(http.MethodPost, "/hooks/ci", signed("b", "pull_request", "{}"), strings.NewReader("{}"))
	equal(t, answer, `429 {"error":"rate_limited"}`)
	if wait := must(strconv.Atoi(header.Get("Retry-After"))); wait < 3000 || wait > 3600 {
		t.Errorf("Retry-After: %d", wait)
	}
	equal(t, header.Get("Cache-Control"), "no-store")
	equal(t, s.List()[0].Counters, map[string]int64{"too_large": 2, "unauthorized": 1, "ignored": 1, "fired": 1, "duplicate": 1, "rate_limited": 1, "invalid": 0, "error": 0})

	events := s.fleet.fired()
	equal(t, len(events), 1)
	equal(t, events[0].Typed, pullRequestFields())
	s.fleet.with(func() {
		for _, secret := range []string{"private", "sha256=", githubSecret} {
			equal(t, strings.Contains(s.fleet.log.String()+string(events[0].encoded), secret), false)
		}
	})

	unlimited := *s.cfg.Webhooks[0]
	unlimited.RateLimit = config.RateLimit{}
	s.Apply(&config.Config{Harnesses: s.cfg.Harnesses, Webhooks: []*config.Webhook{&unlimited}})
	contains(t, s.deliver("b", "pull_request", "{}"), `"fired"`)
}

func TestStandardWebhooksNamesTheEventInItsBody(t *testing.T) {
	s := newSite(t, func(_ *site, w *config.Webhook) {
		w.Verify, w.Secret, w.Events = "standard-webhooks", standardSecret, []string{"invoice.paid"}
	})
	send := func(age time.Duration, body string) string {
		stamp := strconv.FormatInt(time.Now().Add(-age).Unix(), 10)
		signature := base64.StdEncoding.EncodeToString(mac(must(s.cfg.Webhooks[0].Key()), "m."+stamp+".", []byte(body)))
		answer, _ := s.call(http.MethodPost, "/hooks/ci", headers("webhook-id", "m", "webhook-timestamp", stamp, "webhook-signature", "v1,"+signature), strings.NewReader(body))
		return answer
	}
	contains(t, send(time.Hour, `{"type":"invoice.paid"}`), "401")
	contains(t, send(0, `{"data":{"type":"invoice.paid"}}`), `"ignored"`)
	contains(t, send(0, `{"type":"invoice.paid"}`), `"event_id":"m","decision":"fired"`)
}

func TestRoutesAndStates(t *testing.T) {
	s := newSite(t, func(s *site, _ *config.Webhook) {
		s.cfg.Harnesses = boundTo("webhook.ci", "webhook.off")
		s.cfg.Webhooks = append(s.cfg.Webhooks, &config.Webhook{Name: "off"}, &config.Webhook{Name: "spare", Enabled: true})
	})
	for request, want := range map[string]string{
		"GET /healthz": "200 ok", "GET /hooks/ci": `405 {"error":"method_not_allowed"}`,
		"POST /hooks/off": `404 {"error":"not_found"}`, "POST /hooks/spare": `404 {"error":"not_found"}`,
		"POST /hooks/none": `404 {"error":"not_found"}`, "POST /hooks/ci/": `404 {"error":"not_found"}`,
	} {
		method, path, _ := strings.Cut(request, " ")
		answer, _ := s.call(method, path, headers(), nil)
		equal(t, answer, want)
	}
	equal(t, []string{s.State("webhook.ci"), s.State("webhook.off"), s.State("webhook.spare")}, []string{StateListening, StateDisabled, StateUnbound})
	deaf := newFleet(t).sources(t, Options{})
	deaf.Apply(s.cfg)
	equal(t, deaf.State("webhook.ci"), StateNoListener)
	s.Apply(&config.Config{})
	contains(t, s.deliver("a", "push", "{}"), "404")
}

func TestAnEventThatCannotBeStoredIsRefusedAndMayBeRetried(t *testing.T) {
	s := newSite(t, nil)
	s.fleet.with(func() { s.fleet.refusal = errors.New("disk full") })
	equal(t, s.deliver("a", "push", "{}"), `503 {"error":"unavailable"}`)
	s.fleet.with(func() { s.fleet.refusal = nil })
	contains(t, s.deliver("a", "push", "{}"), `"fired"`)
}

func TestRacingCopiesOfADeliveryFireOnce(t *testing.T) {
	s := newSite(t, nil)
	var senders sync.WaitGroup
	for i := range 40 {
		senders.Go(func() { s.deliver(strconv.Itoa(i%4), "push", "{}") })
	}
	senders.Wait()
	equal(t, []int64{counter(s.Sources, outcomeFired), counter(s.Sources, outcomeDuplicate)}, []int64{4, 36})
}

func (s *site) begin(t *testing.T, text string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	must(io.WriteString(conn, text))
	return conn
}

const halfARequest = "POST /hooks/ci HTTP/1.1\r\nHost: x\r\nContent-Length: 13\r\nX-Hub-Signature-256: sha256=" + githubMAC + "\r\n\r\nHello"

func status(conn net.Conn) string {
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(line)
}

func TestSlowSendersAreCutOff(t *testing.T) {
	s := newSite(t, func(s *site, _ *config.Webhook) { s.limits.stall = 50 * time.Millisecond })
	equal(t, status(s.begin(t, halfARequest)), "HTTP/1.1 400 Bad Request")
	equal(t, counter(s.Sources, outcomeInvalid), 1)

	s = newSite(t, func(s *site, _ *config.Webhook) { s.limits.header = 50 * time.Millisecond })
	if _, err := io.ReadAll(s.begin(t, "POST /hooks/ci HTTP/1.1\r\n")); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("unfinished headers keep their connection")
	}
}

func TestTheSixtyFifthRequestIsTurnedAway(t *testing.T) {
	s := newSite(t, func(s *site, _ *config.Webhook) { s.limits.stall = time.Minute })
	var held []net.Conn
	for range maxInFlight {
		held = append(held, s.begin(t, halfARequest))
	}
	eventually(t, "all are in flight", func() bool { return s.inFlight.Load() == maxInFlight })
	equal(t, status(s.begin(t, halfARequest)), "HTTP/1.1 503 Service Unavailable")
	for _, conn := range held {
		conn.Close()
	}
	awaitCounter(t, s.Sources, outcomeInvalid, maxInFlight)
	equal(t, len(s.fleet.fired()), 0)
}

func TestNoDeliveryIsLostWhileThePortChangesHands(t *testing.T) {
	s := newSite(t, func(s *site, _ *config.Webhook) { s.limits.shutdown = time.Minute })
	stored := must(s.options.Listener.(*net.TCPListener).File())
	defer stored.Close()
	silent := s.begin(t, "")
	contains(t, s.deliver("a", "push", "{}"), `"fired"`) // so the silent one has been accepted
	var closing sync.WaitGroup
	closing.Go(s.Close)
	eventually(t, "the listener is closed", func() bool { return s.options.Listener.(*net.TCPListener).SetDeadline(time.Time{}) != nil })
	waiting := s.begin(t, halfARequest+", World!")
	must(io.WriteString(silent, halfARequest+", World!"))
	equal(t, status(silent), "HTTP/1.1 202 Accepted")
	closing.Wait()

	check(t, s.fleet.spool.Close())
	next := newFleet(t)
	next.spool = openSpool(t, s.fleet.spool.dir)
	next.sources(t, Options{Listener: must(net.FileListener(stored))}).Apply(s.cfg)
	equal(t, status(waiting), "HTTP/1.1 202 Accepted")
	contains(t, s.deliver("a", "push", "{}"), `"duplicate"`)
}

// certificate writes a self-signed certificate for 127.0.0.1.
func certificate(t *testing.T) (certFile, keyFile string, client *http.Client) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	dir, pair := t.TempDir(), server.TLS.Certificates[0]
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}), 0o600))
	return certFile, keyFile, server.Client()
}

func loadCertificate(t *testing.T) (*tls.Config, *http.Client) {
	cert, key, client := certificate(t)
	return &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(cert, key))}}, client
}

func TestTLSOnly(t *testing.T) {
	s := newSite(t, func(s *site, _ *config.Webhook) { s.options.TLS, s.client = loadCertificate(t) })
	s.deliver("a", "push", "{}")
	equal(t, len(s.fleet.fired()), 0)
	s.url = strings.Replace(s.url, "http", "https", 1)
	answer, header := s.call(http.MethodPost, "/hooks/ci", signed("a", "push", "{}"), strings.NewReader("{}"))
	contains(t, answer, `"fired"`)
	equal(t, header.Get("Strict-Transport-Security"), "max-age=31536000")
}

func BenchmarkWebhook(b *testing.B) {
	for name, padding := range map[string]int{"small": 0, "25KB": 500} {
		b.Run(name, func(b *testing.B) {
			body := strings.Replace(pullRequest, `"ref":"fix",`, strings.Repeat(`"a_url":"https://forge.example/acme/app/something",`, padding), 1)
			body = strings.Join(strings.Fields(body), "")
			s := newSite(b, nil)
			var n atomic.Int64
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					contains(b, s.deliver(strconv.FormatInt(n.Add(1), 10), "pull_request", body), `"fired"`)
				}
			})
		})
	}
}
