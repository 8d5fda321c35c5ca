package trigger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"harness/internal/config"
)

const (
	timestampHeader    = "webhook-timestamp"
	timestampTolerance = 300 // seconds
)

// scheme says where a delivery carries its credential, event name and id.
type scheme struct {
	credential, prefix, event, delivery string
}

func schemeOf(w *config.Webhook) scheme {
	switch w.Verify {
	case config.VerifyBearer:
		return scheme{"Authorization", "", w.EventHeader, w.DeliveryHeader}
	case config.VerifyGitHub:
		return scheme{"X-Hub-Signature-256", "sha256=", "X-GitHub-Event", "X-GitHub-Delivery"}
	case config.VerifyGitea:
		return scheme{"X-Gitea-Signature", "", "X-Gitea-Event", "X-Gitea-Delivery"}
	case config.VerifyGitLab:
		return scheme{"X-Gitlab-Token", "", "X-Gitlab-Event", "X-Gitlab-Event-UUID"}
	case config.VerifyStandardWebhooks:
		return scheme{"webhook-signature", "v1,", "", "webhook-id"}
	}
	return scheme{w.SignatureHeader, w.SignaturePrefix, w.EventHeader, w.DeliveryHeader}
}

// verify returns why a delivery is not authentic, in words that quote nothing of it.
func verify(w *config.Webhook, header http.Header, body []byte, now time.Time) error {
	key, err := w.Key()
	if err != nil || len(key) == 0 {
		return errors.New("the webhook has no usable secret")
	}
	s := schemeOf(w)
	given, err := onlyValue(header, s.credential)
	if err != nil {
		return err
	}
	var ok bool
	switch w.Verify {
	case config.VerifyBearer:
		word, token, _ := strings.Cut(given, " ")
		ok = sameSecret(strings.TrimLeft(token, " "), key) && strings.EqualFold(word, "Bearer")
	case config.VerifyGitLab:
		ok = sameSecret(given, key)
	case config.VerifyStandardWebhooks:
		signed, err := standardPreamble(header, s, now)
		if err != nil {
			return err
		}
		want := s.prefix + base64.StdEncoding.EncodeToString(mac(key, signed, body))
		for entry := range strings.FieldsSeq(given) {
			ok = hmac.Equal([]byte(entry), []byte(want)) || ok
		}
	default:
		digits, prefixed := strings.CutPrefix(given, s.prefix)
		sum, err := hex.DecodeString(digits)
		ok = prefixed && err == nil && hmac.Equal(sum, mac(key, "", body))
	}
	if !ok {
		return fmt.Errorf("%s does not match the secret", s.credential)
	}
	return nil
}

func onlyValue(header http.Header, name string) (string, error) {
	values := header.Values(name)
	if len(values) != 1 {
		return "", fmt.Errorf("%s must appear once, not %d times", name, len(values))
	}
	return values[0], nil
}

// standardPreamble is what Standard Webhooks signs before the body.
func standardPreamble(header http.Header, s scheme, now time.Time) (string, error) {
	id, err := onlyValue(header, s.delivery)
	if err != nil || !visibleASCII(id, maxIDLength) {
		return "", fmt.Errorf("%s must appear once, as 1 to %d visible ASCII characters", s.delivery, maxIDLength)
	}
	stamp, err := onlyValue(header, timestampHeader)
	if err != nil {
		return "", err
	}
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || seconds < now.Unix()-timestampTolerance || seconds > now.Unix()+timestampTolerance {
		return "", fmt.Errorf("%s is not within %d s of this host's clock", timestampHeader, timestampTolerance)
	}
	return id + "." + stamp + ".", nil
}

func mac(key []byte, preamble string, body []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(preamble))
	h.Write(body)
	return h.Sum(nil)
}

// sameSecret compares digests, so that timing does not give away the length.
func sameSecret(given string, secret []byte) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256(secret)
	return hmac.Equal(a[:], b[:])
}
