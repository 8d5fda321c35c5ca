package trigger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness/internal/api"
)

const claimVersion = 1

// A claim is a queue's message that this host is running. Runs outlive the daemon, so it is kept
// in a file for the next one. That is not synced: losing it only means a redelivery.
type claim struct {
	Version  int             `json:"version"`
	Reply    string          `json:"reply"` // the subject that acknowledges this delivery
	Sequence uint64          `json:"sequence"`
	Stored   time.Time       `json:"stored"` // tells it from a namesake in a stream made again
	Attempt  int             `json:"attempt"`
	Firings  []claimedFiring `json:"firings"`

	header nats.Header
	data   []byte
	path   string
}

type claimedFiring struct {
	api.Firing
	Seq int64 `json:"seq"`
}

func claimed(firings []api.Firing, err error) ([]claimedFiring, error) {
	var kept []claimedFiring
	for _, f := range firings {
		kept = append(kept, claimedFiring{f, f.Seq})
	}
	return kept, err
}

func (c *claim) startedAny() bool {
	return slices.ContainsFunc(c.Firings, func(f claimedFiring) bool { return f.Decision == api.Started })
}

// messageID is the same on every attempt and every host.
func (c *claim) messageID(stream string) string {
	return safeID(cmp.Or(c.header.Get(headerID), c.header.Get(jetstream.MsgIDHeader), stream+"-"+strconv.FormatUint(c.Sequence, 10)))
}

func (q *queue) claimPrefix() string { return filepath.Join(q.owner.options.Spool.dir, q.name) + "." }

func (q *queue) saveClaim(c *claim) {
	c.path = fmt.Sprintf("%s%d.%d.claim", q.claimPrefix(), c.Sequence, c.Attempt)
	data, err := json.Marshal(c)
	if err == nil {
		err = os.WriteFile(c.path, data, 0o600)
	}
	if err != nil {
		q.owner.log.Warn("a message will run again if the daemon restarts now", "source", q.name, "error", err)
	}
}

// resumeClaims takes up the messages whose runs began under an earlier daemon or config.
func (q *queue) resumeClaims(ctx context.Context) {
	dir, prefix := filepath.Split(q.claimPrefix())
	entries, _ := os.ReadDir(dir) // unread claims are redelivered
	for _, entry := range entries {
		if match, _ := filepath.Match(prefix+"*.claim", entry.Name()); !match {
			continue
		}
		c, readable := readClaim(filepath.Join(dir, entry.Name()))
		info, err := entry.Info()
		if !readable || err != nil {
			c.drop()
			continue
		}
		q.claims.Go(func() {
			switch found, err := q.reload(ctx, c); {
			case err != nil: // stopping; the claim stays
			case found:
				q.follow(ctx, c, time.Since(info.ModTime()) < q.config.AckWait)
			default:
				c.drop()
			}
		})
	}
}

func readClaim(path string) (c *claim, readable bool) {
	c = &claim{path: path}
	data, err := os.ReadFile(path)
	return c, err == nil && json.Unmarshal(data, c) == nil && c.Version == claimVersion
}

func (c *claim) drop() { _ = os.Remove(c.path) } // one that stays is dropped by the next daemon

func (q *queue) reload(ctx context.Context, c *claim) (found bool, err error) {
	err = q.eventually(ctx, func(ctx context.Context, l *link) error {
		message, err := l.stream.GetMsg(ctx, c.Sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if found = err == nil && message.Time.Equal(c.Stored); found {
			c.header, c.data = message.Header, message.Data
		}
		return err
	})
	return found, err
}
