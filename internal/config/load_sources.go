package config

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// checkSourceName is for names that go into URLs, subjects and labels.
func (ld *loader) checkSourceName(n *tomldoc.Node) {
	if len(n.Key) > 64 || !keys.Fits(n.Key, keys.Alphanumeric, keys.Alphanumeric+"_-") {
		ld.fail(n, "is not a valid name", "use up to 64 letters, digits, _ and -, starting with a letter or digit")
	}
}

// readSecrets reads a source's env_file, which must exist. It gives nil after a fault.
func (ld *loader) readSecrets(table *tomldoc.Node, path string) map[string]string {
	if path == "" {
		return map[string]string{}
	}
	env, err := ReadEnvFiles([]string{path})
	switch {
	case err != nil:
		ld.failOutside(table.Get("env_file"), err.Error(), problem.From(err).Hint)
	case len(env.Missing) > 0:
		ld.failOutside(table.Get("env_file"), path+" does not exist", "create it with mode 0600, or correct the path")
	default:
		return env.Vars
	}
	return nil
}

// variableName takes NAME out of "${NAME}".
func variableName(text string) (string, bool) {
	name, opened := strings.CutPrefix(text, "${")
	name, closed := strings.CutSuffix(name, "}")
	return name, opened && closed && keys.Fits(name, keys.Lower+keys.Upper+"_", keys.Alphanumeric+"_")
}

// expandSecrets fills each ${NAME} in n from vars. No message holds a value.
func (ld *loader) expandSecrets(n *tomldoc.Node, vars map[string]string, envFile string) (Secret, bool) {
	var out strings.Builder
	for rest := n.Text; vars != nil; {
		start := strings.Index(rest, "${")
		if start < 0 {
			return Secret(out.String() + rest), true
		}
		end := start + strings.IndexByte(rest[start:], '}') + 1
		switch name, ok := variableName(rest[start:end]); {
		case !ok:
			ld.fail(n, "has a ${ that is not a variable", "write ${NAME}")
		case envFile == "":
			ld.fail(n, fmt.Sprintf("uses ${%s}, and the table has no env_file", name), "add env_file; the daemon's own environment is not used")
		case vars[name] == "":
			ld.failOutside(n, fmt.Sprintf("%s is not set in %s", name, envFile), fmt.Sprintf("add the line %s=VALUE", name))
		default:
			out.WriteString(rest[:start] + vars[name])
			rest = rest[end:]
			continue
		}
		break
	}
	return "", false
}

func (ld *loader) loadWebhook(n *tomldoc.Node) {
	w := keys.Defaults[Webhook]()
	w.Name = n.Key
	keys.Decode(&ld.Decoder, n, &w)
	ld.checkSourceName(n)
	ld.config.Webhooks = append(ld.config.Webhooks, &w)
	ld.config.places[w.Source()] = Error{File: ld.doc.path, Line: n.Line}
	if queue := n.Get("enqueue"); queue != nil {
		ld.resolve(queue, "queue")
	}
	if w.Verify != "" {
		ld.checkScheme(n, &w)
	}

	_, isVariable := variableName(w.Secret.Reveal())
	if !isVariable {
		ld.refuse(n, `must be exactly "${NAME}"`, "put the value in env_file as NAME=VALUE, so that the config holds no secret", "secret")
	}
	if !isVariable || w.EnvFile == "" {
		return
	}
	var usable bool
	w.Secret, usable = ld.expandSecrets(n.Get("secret"), ld.readSecrets(n, w.EnvFile), w.EnvFile)
	if _, err := w.Key(); usable && err != nil {
		ld.failOutside(n.Get("secret"), err.Error(), "copy the whole signing secret from the sender")
		w.Secret, usable = "", false
	}
	w.Enabled = w.Enabled && usable
}

func (ld *loader) checkScheme(n *tomldoc.Node, w *Webhook) {
	if w.Verify != VerifyHMACSHA256 {
		ld.refuse(n, `works only with verify = "hmac-sha256"`, "remove it", "signature_header", "signature_prefix")
	} else if w.SignatureHeader == "" {
		ld.fail(at(n, "signature_header"), "hmac-sha256 needs signature_header", "name the header in which the sender puts the signature")
	}
	if w.Verify != VerifyHMACSHA256 && w.Verify != VerifyBearer {
		ld.refuse(n, fmt.Sprintf("is fixed by %s", w.Verify), "remove it", "event_header", "delivery_header")
	} else if len(w.Events) > 0 && w.EventHeader == "" {
		ld.refuse(n, "needs event_header", "name the header in which the sender puts the event's name", "events")
	}
	if !w.Verify.IsForge() {
		ld.refuse(n, "works only with github, gitea and gitlab", "remove it", "trusted_actors")
	}
}

func (ld *loader) loadChannel(n *tomldoc.Node) {
	c := keys.Defaults[Channel]()
	c.Name = n.Key
	keys.Decode(&ld.Decoder, n, &c)
	ld.checkSourceName(n)
	ld.config.Channels = append(ld.config.Channels, &c)
	ld.config.places[c.Source()] = Error{File: ld.doc.path, Line: n.Line}
	if u, err := url.Parse(c.URL); err == nil && c.URL != "" {
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		folded := strings.Join([]string{u.Scheme, strings.ToLower(u.Hostname()), port, strings.TrimRight(u.Path, "/"), u.RawQuery}, " ")
		if first, taken := ld.endpoints[folded]; taken {
			ld.refuse(n, "is the same as that of "+first, "keep one channel, and list it in each harness's triggers", "url")
		}
		ld.endpoints[folded] = c.Source()
	}
	vars := ld.readSecrets(n, c.EnvFile)
	for name := range c.Headers {
		header := n.Get("headers").Get(name)
		value, usable := ld.expandSecrets(header, vars, c.EnvFile)
		if !keys.IsHeaderName(name) {
			ld.fail(header, "is not a header name", `write it like "Authorization"`)
		} else if strings.ContainsFunc(value.Reveal(), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			ld.fail(header, "holds a control character", "keep the value on one line")
		}
		c.Headers[name], c.Enabled = value, c.Enabled && usable
	}
}

func (ld *loader) loadQueue(n *tomldoc.Node) {
	q := keys.Defaults[Queue]()
	q.Name, q.Stream, q.Subject = n.Key, "harness_"+n.Key, "harness.queue."+n.Key
	keys.Decode(&ld.Decoder, n, &q)
	ld.checkSourceName(n)
	ld.config.Queues = append(ld.config.Queues, &q)
	for server := range strings.SplitSeq(q.URL, ",") {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls" && u.Scheme != "ws" && u.Scheme != "wss" {
			ld.refuse(n, "is not a nats, tls, ws or wss URL", `write it like "nats://queue.example.com:4222"`, "url")
		} else if u.User != nil {
			ld.refuse(n, "must not hold a user or password", "keep credentials in env_file", "url")
		}
	}
	const reserved, plain = `.*>/\`, "use letters, digits, _ and -"
	if strings.ContainsAny(q.Stream, reserved) {
		ld.refuse(n, "is not a stream name", plain, "stream")
	}
	if strings.ContainsAny(q.Consumer, reserved) {
		ld.refuse(n, "is not a consumer name", plain, "consumer")
	}
	if strings.ContainsAny(q.Subject, "*>") || strings.Contains("."+q.Subject+".", "..") {
		ld.refuse(n, "is not a subject that can be published to", "write words joined by dots, with no wildcard", "subject")
	}
	vars := ld.readSecrets(n, q.EnvFile)
	q.Enabled = q.Enabled && vars != nil
	if len(vars) > 0 {
		q.Env = make(map[string]Secret, len(vars))
	}
	for name, value := range vars {
		q.Env[name] = Secret(value)
	}
}
