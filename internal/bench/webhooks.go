package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"
)

const (
	hookSecret = "only-for-the-benchmark"
	senders    = 32
)

// webhook is the table of a GitHub webhook with no rate limit.
func (b *bench) webhook(name string) string {
	secrets := writeFile(filepath.Join(b.dir, "hooks.env"), "SECRET="+hookSecret+"\n")
	return fmt.Sprintf("[webhook.%s]\nverify = 'github'\nsecret = '${SECRET}'\nenv_file = %q\nrate_limit = '0'\n", name, secrets)
}

// deliverer sends a pull request's event of about this size, under a new id each time.
func (w webClient) deliverer(address, hook string, size int) func() []byte {
	body := `{"action":"opened","pull_request":{"number":7,` + numbered(size/50, `"field_%04d":"https://forge.example/shop/pulls/7",`) +
		`"title":"Fix the cart"},"repository":{"full_name":"team/shop"}}`
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(body))
	signature := fmt.Sprintf("sha256=%x", mac.Sum(nil))
	return func() []byte {
		reply := w.fetch(http.MethodPost, "http://"+address+"/hooks/"+hook, http.Header{
			"Content-Type": {"application/json"}, "X-Github-Event": {"pull_request"}, "X-Github-Delivery": {rand.Text()}, "X-Hub-Signature-256": {signature},
		}, body)
		expect(bytes.Contains(reply, []byte(`"started"`)) || bytes.Contains(reply, []byte(`"queued"`)), "a delivery was not accepted: "+string(reply))
		return reply
	}
}

// reaching is a trial from fire to the first act of the job called name, which is to write to running.
func (h *instance) reaching(name string, running fifo, fire func()) trial {
	return func() time.Duration {
		defer h.pause(10 * time.Millisecond)
		defer h.run("wait", name, "--for", "stopped")
		return timed(func() {
			fire()
			running.receive()
		})()
	}
}

func measureWebhooks(b *bench) {
	address, running, web := freeAddress(), b.fifo(), b.webClient()
	h := b.instance(fmt.Sprintf("[server]\nwebhook_listen = %q\n", address) + b.webhook("quick") + b.webhook("held") +
		job("quick", "webhook.quick", "echo >"+running.path) + job("held", "webhook.held", "exec sleep 3600") + "queue_size = 1000000\n").start()

	deliver := web.deliverer(address, "quick", 1000)
	b.record("delivery to running process, p50", repeat(50, h.reaching("quick", running, func() { deliver() })).median(), atMost(25, "ms"))

	for _, kilobytes := range []int{1, 25} {
		deliver := web.deliverer(address, "held", kilobytes*1000)
		var accepted atomic.Int64
		var lists samples
		started := time.Now()
		together(senders+1, func(i int) {
			for time.Since(started) < 3*time.Second {
				if i == senders {
					lists = append(lists, h.timing("held", "list")())
					b.pause(50 * time.Millisecond)
				} else {
					deliver()
					accepted.Add(1)
				}
			}
		})
		rate := figure{float64(accepted.Load()) / time.Since(started).Seconds(), "a second"}
		b.record(fmt.Sprintf("durable deliveries of %d KB", kilobytes), rate, atLeast(2000, rate.unit))
		b.record(fmt.Sprintf("`list` during those of %d KB", kilobytes), lists.median(), atMost(20, "ms"))
	}
}
