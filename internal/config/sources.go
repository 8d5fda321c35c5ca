package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// Webhook is one [webhook.NAME] table.
type Webhook struct {
	Name            string    `json:"name"`
	Verify          Verify    `json:"verify" is:"required" enum:"bearer hmac-sha256 github gitea gitlab standard-webhooks" doc:"How a delivery proves where it is from."`
	Secret          Secret    `json:"secret" is:"required" doc:"Exactly \"${NAME}\": a variable of env_file."`
	EnvFile         string    `json:"env_file" is:"required,path,filled" doc:"The file that holds the secret."`
	Events          []string  `json:"events,omitempty" is:"entries" doc:"The event names that fire. All, by default."`
	SignatureHeader string    `json:"signature_header,omitempty" is:"header" doc:"For hmac-sha256: the header that holds the signature."`
	SignaturePrefix string    `json:"signature_prefix,omitempty" doc:"For hmac-sha256: text before the signature's hex digits."`
	EventHeader     string    `json:"event_header,omitempty" is:"header" doc:"For bearer and hmac-sha256: the header that names the event."`
	DeliveryHeader  string    `json:"delivery_header,omitempty" is:"header" doc:"For bearer and hmac-sha256: the header that holds the delivery id."`
	MaxBody         int64     `json:"max_body" form:"size" default:"1MiB" min:"1" max:"25MiB" doc:"The largest body."`
	RateLimit       RateLimit `json:"rate_limit" default:"60/m" doc:"Deliveries allowed, as N/s, N/m or N/h. \"0\" is no limit."`
	TrustedActors   []string  `json:"trusted_actors,omitempty" is:"entries,word" doc:"For forges: logins that are recorded as the event's actor. It filters nothing."`
	Enqueue         string    `json:"enqueue,omitempty" is:"filled" doc:"Publish each delivery to this queue.NAME."`
	Enabled         bool      `json:"enabled" default:"true" doc:"Whether it takes deliveries."`
	Description     string    `json:"description,omitempty" doc:"Free text for listings."`
}

// Channel is one [channel.NAME] table.
type Channel struct {
	Name        string            `json:"name"`
	URL         string            `json:"url" is:"required,filled,url,secure" doc:"The MCP server, on https unless it is on loopback."`
	Headers     map[string]Secret `json:"headers,omitempty" doc:"Sent with each request. Values may use ${NAME} from env_file."`
	EnvFile     string            `json:"env_file,omitempty" is:"path" doc:"The file that holds the headers' variables."`
	Enabled     bool              `json:"enabled" default:"true" doc:"Whether to connect."`
	Description string            `json:"description,omitempty" doc:"Free text for listings."`
}

// Queue is one [queue.NAME] table: a NATS JetStream work queue that hosts share.
type Queue struct {
	Name        string          `json:"name"`
	URL         string          `json:"url" is:"required,filled" doc:"The NATS server, or several joined by commas."`
	Stream      string          `json:"stream" is:"filled,word" doc:"The stream. By default, harness_NAME."`
	Subject     string          `json:"subject" is:"filled,word" doc:"The subject. By default, harness.queue.NAME."`
	Consumer    string          `json:"consumer" default:"harness" is:"filled,word" doc:"The durable consumer that the hosts share."`
	MaxDeliver  int             `json:"max_deliver" default:"5" min:"1" doc:"Attempts before a message is dead-lettered."`
	AckWait     time.Duration   `json:"ack_wait" default:"30s" min:"1s" doc:"How long a silent host keeps a message."`
	Backoff     []time.Duration `json:"backoff" default:"10s 1m 5m" is:"filled,single" min:"0" doc:"The waits before each new attempt. The last one repeats."`
	EnvFile     string          `json:"env_file,omitempty" is:"path" doc:"The file that holds credentials and TLS settings."`
	Enabled     bool            `json:"enabled" default:"true" doc:"Whether to connect."`
	Description string          `json:"description,omitempty" doc:"Free text for listings."`

	Env map[string]Secret `json:"-"` // EnvFile, as read at load
}

// Source is the name that triggers uses.
func (w *Webhook) Source() string { return "webhook." + w.Name }

// Source is the name that triggers uses.
func (c *Channel) Source() string { return "channel." + c.Name }

// Source is the name that triggers and enqueue use.
func (q *Queue) Source() string { return "queue." + q.Name }

// Verify is a webhook's authentication scheme.
type Verify string

// The schemes.
const (
	VerifyBearer           Verify = "bearer"
	VerifyHMACSHA256       Verify = "hmac-sha256"
	VerifyGitHub           Verify = "github"
	VerifyGitea            Verify = "gitea"
	VerifyGitLab           Verify = "gitlab"
	VerifyStandardWebhooks Verify = "standard-webhooks"
)

// IsForge reports whether deliveries carry a forge's payload.
func (v Verify) IsForge() bool { return v == VerifyGitHub || v == VerifyGitea || v == VerifyGitLab }

// Key is what signs or authenticates a delivery: the secret's bytes, decoded for standard-webhooks.
func (w *Webhook) Key() ([]byte, error) {
	if w.Verify != VerifyStandardWebhooks {
		return []byte(w.Secret), nil
	}
	encoded, prefixed := strings.CutPrefix(w.Secret.Reveal(), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New("the secret is not whsec_ and the padded base64 of 24 to 64 bytes")
	}
	return key, nil
}

// Secret is a value that neither prints nor marshals.
type Secret string

const redacted = "[REDACTED]"

// Reveal returns the value.
func (s Secret) Reveal() string { return string(s) }

// Format hides the value under every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText gives nothing, so a secret read back is empty and never a guessable stand-in.
func (Secret) MarshalText() ([]byte, error) { return nil, nil }

// RateLimit allows Count deliveries in each Per. A zero Count is no limit.
type RateLimit struct {
	Count int
	Per   time.Duration
}

func (r RateLimit) String() string {
	if r.Count == 0 {
		return "0"
	}
	return fmt.Sprintf("%d/%c", r.Count, r.Per.String()[1])
}

// MarshalText writes N/UNIT.
func (r RateLimit) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads N/UNIT or 0.
func (r *RateLimit) UnmarshalText(text []byte) error {
	if string(text) == "0" {
		*r = RateLimit{}
		return nil
	}
	countText, unit, _ := strings.Cut(string(text), "/")
	count, err := strconv.Atoi(countText)
	if err != nil || count < 1 || unit != "s" && unit != "m" && unit != "h" {
		return fmt.Errorf(`%q is not N/s, N/m, N/h or "0"`, text)
	}
	r.Count = count
	r.Per, err = time.ParseDuration("1" + unit)
	return err
}
