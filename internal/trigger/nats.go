package trigger

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness/internal/config"
)

const natsTimeout = 5 * time.Second

// link is one connection to NATS, with the queue's stream known to exist. The library's own
// reconnection is off: a pull does not outlive the server, and the stream may not either.
type link struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	stream jetstream.Stream
	alive  context.Context // ends with the connection
}

// connect returns the queue's connection, making one if it has none.
func (q *queue) connect(ctx context.Context) (*link, error) {
	var l *link
	select {
	case l = <-q.link:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-q.closed:
		return nil, nats.ErrConnectionClosed
	}
	var err error
	if l == nil || l.conn.IsClosed() {
		l, err = dial(ctx, q.config)
	}
	q.link <- l
	return l, err
}

// contextDialer lets a shutdown interrupt a dial.
type contextDialer struct{ ctx context.Context }

func (d contextDialer) Dial(network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: nats.DefaultTimeout}).DialContext(d.ctx, network, address)
}

func dial(ctx context.Context, c *config.Queue) (*link, error) {
	options, err := natsCredentials(c)
	if err != nil {
		return nil, fault(err.Error())
	}
	alive, died := context.WithCancel(context.Background())
	conn, err := nats.Connect(c.URL, append(options,
		nats.Name("harness"), nats.NoReconnect(), nats.Timeout(natsTimeout), nats.PingInterval(30*time.Second),
		nats.SetCustomDialer(contextDialer{ctx}), nats.ClosedHandler(func(*nats.Conn) { died() }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // or it prints; see LastError
	)...)
	if err != nil {
		died()
		if strings.Contains(strings.ToLower(err.Error()), "authoriz") {
			return nil, fault(err.Error() + ": check the credentials in the queue's env_file")
		}
		return nil, err
	}
	l := &link{conn: conn, alive: alive}
	if l.js, err = jetstream.New(conn); err == nil {
		l.stream, err = l.ensureStream(ctx, jetstream.StreamConfig{
			Name: c.Stream, Subjects: []string{c.Subject}, Retention: jetstream.WorkQueuePolicy, Duplicates: seenFor,
		})
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}

// natsCredentials reads the variables that the nats command reads.
func natsCredentials(c *config.Queue) ([]nats.Option, error) {
	env := reveal(c.Env)
	file := func(name string) string {
		path := env[name]
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			home, _ := os.UserHomeDir() // without one, the error names the file
			return filepath.Join(home, rest)
		}
		if path != "" && !filepath.IsAbs(path) {
			return filepath.Join(filepath.Dir(c.EnvFile), path)
		}
		return path
	}
	var options []nats.Option
	if user := env["NATS_USER"]; user != "" {
		options = append(options, nats.UserInfo(user, env["NATS_PASSWORD"]))
	}
	if token := env["NATS_TOKEN"]; token != "" {
		options = append(options, nats.Token(token))
	}
	if creds := file("NATS_CREDS"); creds != "" {
		options = append(options, nats.UserCredentials(creds))
	}
	if seed := file("NATS_NKEY"); seed != "" {
		option, err := nats.NkeyOptionFromSeed(seed)
		if err != nil {
			return nil, fmt.Errorf("NATS_NKEY must name a seed file: %w", err)
		}
		options = append(options, option)
	}
	if ca := file("NATS_CA"); ca != "" {
		options = append(options, nats.RootCAs(ca))
	}
	if cert, key := file("NATS_CERT"), file("NATS_KEY"); cert != "" || key != "" {
		options = append(options, nats.ClientCert(cert, key))
	}
	return options, nil
}

// ensureStream leaves a stream that exists as its operator made it.
func (l *link) ensureStream(ctx context.Context, want jetstream.StreamConfig) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	stream, err := l.js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = l.js.CreateStream(ctx, want)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return nil, fault("the server has no JetStream for this account: start it with `nats-server -js`")
	case err != nil:
		return nil, fmt.Errorf("stream %s: %w", want.Name, errors.Join(err, l.conn.LastError()))
	}
	return stream, nil
}

func (l *link) ensureConsumer(ctx context.Context, c *config.Queue) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	want := jetstream.ConsumerConfig{Durable: c.Consumer, FilterSubject: c.Subject, MaxAckPending: -1}
	consumer, err := l.stream.Consumer(ctx, c.Consumer)
	if err == nil {
		want = consumer.CachedInfo().Config
		if want.FilterSubject != "" && want.FilterSubject != c.Subject {
			return nil, fault(fmt.Sprintf("consumer %s reads another subject: give this queue its own consumer", c.Consumer))
		}
		if want.AckWait == c.AckWait && want.MaxDeliver < 0 && want.AckPolicy == jetstream.AckExplicitPolicy {
			return consumer, nil
		}
	}
	if err == nil || errors.Is(err, jetstream.ErrConsumerNotFound) {
		// The hosts count attempts: the server would stop delivering without a dead letter.
		want.AckWait, want.MaxDeliver, want.BackOff, want.AckPolicy = c.AckWait, -1, nil, jetstream.AckExplicitPolicy
		consumer, err = l.stream.CreateOrUpdateConsumer(ctx, want)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %s: %w", c.Consumer, err)
	}
	return consumer, nil
}

// within bounds ctx, and ends it early if the connection dies.
func (l *link) within(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	stop := context.AfterFunc(l.alive, cancel)
	return ctx, func() { stop(); cancel() }
}

// eventually repeats an exchange, which must be safe to repeat, across reconnections.
func (q *queue) eventually(ctx context.Context, exchange func(context.Context, *link) error) error {
	return persist(ctx, func(ctx context.Context) error { return q.once(ctx, exchange) })
}

func (q *queue) once(ctx context.Context, exchange func(context.Context, *link) error) error {
	l, err := q.connect(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := l.within(ctx, natsTimeout)
	defer cancel()
	err = exchange(ctx, l)
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		l.conn.Close() // the stream was deleted, and the next connection makes it again
	}
	return err
}
