package trigger

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"harness/internal/config"
)

// Typed holds the fields of an event that passed their check, and so may reach argv.
type Typed map[string]string

// MarshalJSON writes number as an integer.
func (t Typed) MarshalJSON() ([]byte, error) {
	fields := make(map[string]json.RawMessage, len(t))
	for key, value := range t {
		if key == "number" {
			fields[key] = json.RawMessage(value)
		} else {
			fields[key], _ = json.Marshal(value) // a string always encodes
		}
	}
	return json.Marshal(fields)
}

// UnmarshalJSON reads every value as text.
func (t *Typed) UnmarshalJSON(data []byte) error {
	*t = Typed{}
	for key, value := range gjson.ParseBytes(data).Map() {
		(*t)[key] = value.String()
	}
	return nil
}

func shape(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A(?:` + pattern + `)\z`) })
	return func(text string) bool { return compiled().MatchString(text) }
}

var (
	isWord      = shape(`[a-z][a-z_]{0,63}`)
	isSegment   = shape(`[A-Za-z0-9][A-Za-z0-9_.-]{0,99}`)
	isSHA       = shape(`[0-9a-f]{40}|[0-9a-f]{64}`)
	isMetaKey   = shape(`[a-z][a-z0-9_]{0,31}`)
	isToken     = shape(`[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}`)
	isLogin     = shape(`[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}(\[bot\])?`)
	isPlainLink = shape(`https://[A-Za-z0-9._~:/?#=%+@,-]+`) // nothing that a shell acts on
)

// forge says where a code host's payload keeps each field. The first path that is present wins.
type forge struct {
	action, repo, number, url, sha, repoURL, actor []string
	maxSegments                                    int
}

func forgeOf(scheme config.Verify) (forge, bool) {
	switch scheme {
	case config.VerifyGitHub, config.VerifyGitea:
		return forge{
			action:      []string{"action"},
			repo:        []string{"repository.full_name"},
			number:      []string{"pull_request.number", "issue.number", "number"},
			url:         []string{"pull_request.html_url", "issue.html_url"},
			sha:         []string{"pull_request.head.sha", "after"},
			repoURL:     []string{"repository.html_url"},
			actor:       []string{"sender.login"},
			maxSegments: 2,
		}, true
	case config.VerifyGitLab:
		return forge{
			action:      []string{"object_attributes.action"},
			repo:        []string{"project.path_with_namespace"},
			number:      []string{"object_attributes.iid"},
			url:         []string{"object_attributes.url"},
			sha:         []string{"object_attributes.last_commit.id", "checkout_sha"},
			repoURL:     []string{"project.web_url"},
			actor:       []string{"user.username", "user_username"},
			maxSegments: 20,
		}, true
	}
	return forge{}, false
}

// document is a payload split at its top level, so that each lookup scans only one part.
type document map[string]gjson.Result

func (d document) first(paths ...string) gjson.Result {
	for _, path := range paths {
		top, rest, nested := strings.Cut(path, ".")
		found := d[top]
		if nested {
			found = found.Get(rest)
		}
		if found.Type != gjson.Null {
			return found
		}
	}
	return gjson.Result{}
}

// document reads the delivery as JSON, whatever its content type. GitHub's default is a form around it.
func (w *WebhookEvent) document() document {
	if w.Body != nil {
		return gjson.ParseBytes(w.Body).Map()
	}
	text := w.BodyText
	if escaped, ok := strings.CutPrefix(text, "payload="); ok {
		text, _ = url.QueryUnescape(escaped) // empty if it fails
	}
	if !json.Valid([]byte(text)) {
		return nil
	}
	return gjson.Parse(text).Map()
}

func (w *WebhookEvent) typed(scheme config.Verify, trustedActors []string) Typed {
	typed := Typed{}
	keep := func(key, value string, valid func(string) bool) {
		if valid(value) {
			typed[key] = strings.Clone(value) // or it keeps the whole body alive
		}
	}
	keep("name", w.Event, isWord)
	f, ok := forgeOf(scheme)
	if !ok {
		return typed
	}
	payload := w.document()
	text := func(paths []string) string { return payload.first(paths...).Str }
	keep("action", text(f.action), isWord)
	keep("sha", text(f.sha), isSHA)
	keep("repo", text(f.repo), func(repo string) bool {
		segments := strings.SplitN(repo, "/", f.maxSegments+1)
		return len(segments) >= 2 && len(segments) <= f.maxSegments &&
			!slices.ContainsFunc(segments, func(s string) bool { return !isSegment(s) })
	})
	keep("number", payload.first(f.number...).Raw, func(number string) bool {
		n, err := strconv.ParseInt(number, 10, 32)
		return err == nil && n >= 1
	})
	keep("url", text(f.url), func(link string) bool {
		return len(link) <= 2048 && isPlainLink(link) && sameHost(link, text(f.repoURL))
	})
	if len(trustedActors) > 0 {
		keep("actor", text(f.actor), func(login string) bool {
			return isLogin(login) && slices.ContainsFunc(trustedActors, func(t string) bool { return strings.EqualFold(t, login) })
		})
	}
	return typed
}

func sameHost(link, repository string) bool {
	a, errA := url.Parse(link)
	b, errB := url.Parse(repository)
	return errA == nil && errB == nil && a.User == nil && a.Host != "" && strings.EqualFold(a.Host, b.Host)
}

func (c *ChannelEvent) typed() Typed {
	typed := Typed{}
	for key, value := range c.Meta {
		if isMetaKey(key) && isToken(value) {
			typed["meta."+key] = value
		}
	}
	return typed
}
