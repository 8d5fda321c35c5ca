package telemetry

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

// signal is where and how one kind of OTLP data goes.
type signal struct {
	url     string
	headers map[string]string
	gzip    bool
	timeout time.Duration
}

// settings are the table with the OTEL_* variables applied.
type settings struct {
	logs, traces *signal // nil is off
	resource     map[string]string
	report       map[string]api.Setting

	getenv  func(string) string
	envFile map[string]string
}

// Describe checks the table and the variables as New would, and lists each setting with its
// source. It shows no header value or URL query.
func Describe(table config.Telemetry, getenv func(string) string) (map[string]api.Setting, error) {
	s, err := resolve(table, getenv)
	return s.report, err
}

func invalid(hint, format string, args ...any) error {
	return problem.New("invalid_telemetry", "telemetry: "+fmt.Sprintf(format, args...)).Fix(hint)
}

func resolve(table config.Telemetry, getenv func(string) string) (s settings, err error) {
	s = settings{report: map[string]api.Setting{}, getenv: getenv}
	if table.EventsFile != "" {
		s.report["events_file"] = api.Setting{Value: table.EventsFile, Source: "file"}
	}
	if !table.Logs && !table.Traces {
		return s, nil
	}
	if table.EnvFile != "" {
		env, err := config.ReadEnvFiles([]string{table.EnvFile})
		if err != nil {
			return s, err
		}
		if len(env.Missing) > 0 {
			return s, invalid("create it, or remove env_file from [telemetry]", "env_file %s does not exist", table.EnvFile)
		}
		s.envFile = env.Vars
	}
	if disabled := s.lookup("", "OTEL_SDK_DISABLED"); strings.EqualFold(disabled.Value, "true") {
		s.report["disabled"] = disabled.Setting
		return s, nil
	}
	if s.resource, err = s.lookup("", "OTEL_RESOURCE_ATTRIBUTES").pairs(); err != nil {
		return s, err
	}
	if table.Logs {
		if s.logs, err = s.signal("logs", table); err != nil {
			return s, err
		}
	}
	if table.Traces {
		s.traces, err = s.signal("traces", table)
	}
	return s, err
}

type variable struct {
	name string // empty if the value is the table's
	api.Setting
}

// lookup takes the first name that is set, in the process or else in env_file.
func (s settings) lookup(fallback string, names ...string) variable {
	for _, name := range names {
		if value := s.getenv(name); value != "" {
			return variable{name, api.Setting{Value: value, Source: "env"}}
		}
		if value := s.envFile[name]; value != "" {
			return variable{name, api.Setting{Value: value, Source: "env_file"}}
		}
	}
	return variable{Value: fallback, Source: "file"}
}

func (v variable) pairs() (map[string]string, error) {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(v.Value, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if key = strings.TrimSpace(key); !ok || err != nil || key == "" || strings.ContainsAny(key, " :") || strings.ContainsAny(value, "\r\n\x00") {
			return nil, invalid("write KEY=VALUE,KEY=VALUE with percent-encoded values", "%s is malformed", v.name)
		}
		pairs[key] = value
	}
	return pairs, nil
}

func (s settings) signal(name string, table config.Telemetry) (*signal, error) {
	own := "OTEL_EXPORTER_OTLP_" + strings.ToUpper(name) + "_"
	get := func(key, fallback string) variable { return s.lookup(fallback, own+key, "OTEL_EXPORTER_OTLP_"+key) }
	show := func(key, value string, from variable) {
		s.report[name+"."+key] = api.Setting{Value: value, Source: from.Source}
	}
	endpoint := get("ENDPOINT", table.Endpoint)
	if endpoint.Value == "" {
		return nil, invalid("set endpoint in [telemetry], or OTEL_EXPORTER_OTLP_ENDPOINT", "%s = true, but there is no endpoint", name)
	}
	address, err := url.Parse(endpoint.Value)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Host == "" || address.User != nil {
		return nil, invalid("write an http or https URL, and put credentials in OTEL_EXPORTER_OTLP_HEADERS", "the endpoint for %s is not usable", name)
	}
	if !strings.HasPrefix(endpoint.name, own) {
		address = address.JoinPath("v1", name)
	}
	out := &signal{url: address.String()}
	address.RawQuery, address.Fragment = "", ""
	show("endpoint", address.String(), endpoint)

	headers := get("HEADERS", "")
	if out.headers, err = headers.pairs(); err != nil {
		return nil, err
	}
	if len(out.headers) > 0 {
		show("headers", strings.Join(slices.Sorted(maps.Keys(out.headers)), ", "), headers)
	}

	compression := get("COMPRESSION", table.Compression)
	if out.gzip = compression.Value == "gzip"; !out.gzip && compression.Value != "none" {
		return nil, invalid("write gzip or none", "%s is %q", compression.name, compression.Value)
	}
	show("compression", compression.Value, compression)

	timeout := get("TIMEOUT", strconv.FormatInt(table.Timeout.Milliseconds(), 10))
	milliseconds, err := strconv.ParseInt(timeout.Value, 10, 32)
	if err != nil || milliseconds < 1 {
		return nil, invalid("write a number of milliseconds", "%s is %q", timeout.name, timeout.Value)
	}
	out.timeout = time.Duration(milliseconds) * time.Millisecond
	show("timeout", out.timeout.String(), timeout)
	return out, nil
}
