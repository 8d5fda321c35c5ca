package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
)

func (ld *loader) noteDeclared(table *tomldoc.Node) {
	for _, n := range table.Items {
		ld.config.Declared = append(ld.config.Declared, table.Key+"."+n.Key)
	}
}

func (ld *loader) loadDaemon(n *tomldoc.Node) {
	keys.Decode(&ld.Decoder, n, &ld.config.Daemon)
	ld.config.Daemon.Prefix = cmp.Or(ld.config.Daemon.Prefix, keys.Defaults[Daemon]().Prefix)
	ld.noteDeclared(n)
	ld.checkLimits(n.Get("limits"), ld.config.Daemon.Limits)
}

func (ld *loader) checkLimits(n *tomldoc.Node, limits Limits) {
	if limits.MemoryMax > 0 && limits.MemoryHigh > limits.MemoryMax {
		ld.refuse(n, "is above memory_max, so it would never be reached", "lower it", "memory_high")
	}
}

// HasKeys reports whether anyone could log in over SSH.
func (s Server) HasKeys() bool {
	return len(s.AuthorizedKeys)+len(s.Keys) > 0 || s.AuthorizedKeysFile != ""
}

const addKeys = "add authorized_keys, authorized_keys_file or a [[server.key]] under [server]"

func (ld *loader) loadServer(n *tomldoc.Node) {
	s := &ld.config.Server
	defaults := *s
	keys.Decode(&ld.Decoder, n, s)
	s.Listen, s.HostKey = cmp.Or(s.Listen, defaults.Listen), cmp.Or(s.HostKey, defaults.HostKey)
	ld.noteDeclared(n)
	if s.Enabled && !s.HasKeys() {
		ld.refuse(n, "would serve SSH to nobody", addKeys, "enabled")
	}
	if (s.WebhookTLSCertFile == "") != (s.WebhookTLSKeyFile == "") {
		ld.refuse(n, "needs both webhook_tls_cert_file and webhook_tls_key_file", "add the other", "webhook_tls_cert_file", "webhook_tls_key_file")
	}
	if (s.APITLSCertFile == "") != (s.APITLSKeyFile == "") {
		ld.refuse(n, "needs both api_tls_cert_file and api_tls_key_file", "add the other", "api_tls_cert_file", "api_tls_key_file")
	} else if s.APIListen != "" && !keys.IsLoopback(s.APIListen) && s.APITLSCertFile == "" {
		ld.refuse(n, "is not on loopback, so API keys would cross the network unencrypted", "add api_tls_cert_file and api_tls_key_file", "api_listen")
	}
	if s.MetricsListen != "" && !keys.IsLoopback(s.MetricsListen) && s.MetricsTokenFile == "" {
		ld.refuse(n, "is not on loopback, so anyone could read the metrics", "add metrics_token_file", "metrics_listen")
	}
	for _, name := range items(n, "api_harnesses") {
		ld.member(name)
	}
	if s.APIListen != "" && len(s.APIHarnesses) == 0 {
		ld.warn(n.Get("api_listen"), "has no harness for callers to run", "list them in api_harnesses")
	}
}

func (ld *loader) loadProfile(n *tomldoc.Node) {
	p := Profile{Name: n.Key}
	keys.Decode(&ld.Decoder, n, &p)
	if err := CheckName(n.Key); err != nil {
		ld.fail(n, err.Error(), "rename it")
	}
	for _, name := range items(n, "harnesses") {
		if h := ld.member(name); h != nil && h.IsJob() {
			ld.fail(name, fmt.Sprintf("%q is a job", h.Name), "take it off the list: its schedule or triggers start it")
		}
	}
	ld.config.Profiles = append(ld.config.Profiles, p)
}

func (ld *loader) loadBudget(n *tomldoc.Node) {
	keys.Decode(&ld.Decoder, n, &ld.config.Budget)
	for name := range ld.config.Budget.Groups {
		if !isGroupName(name) {
			ld.fail(n.Get("group").Get(name), "is not a group name", groupNameHint)
		}
	}
}

func (ld *loader) loadLedger(n *tomldoc.Node) {
	keys.Decode(&ld.Decoder, n, &ld.config.Ledger)
	if strings.ContainsAny(strings.ReplaceAll(ld.config.Ledger.TraceURL, "{trace_id}", ""), "{}") {
		ld.refuse(n, "has an unknown placeholder", "the only one is {trace_id}", "trace_url")
	}
}

func (ld *loader) loadNotify(n *tomldoc.Node) {
	notify := keys.Defaults[Notify]()
	keys.Decode(&ld.Decoder, n, &notify)
	if len(notify.Command) > 0 {
		if notify.Command[0], _ = ld.expandHome(notify.Command[0]); !filepath.IsAbs(notify.Command[0]) {
			ld.refuse(n, "must start with the program's absolute path", "find it with: command -v PROGRAM", "command")
		}
	}
	ld.config.Notify = &notify
}

func (ld *loader) loadTelemetry(n *tomldoc.Node) {
	t := &ld.config.Telemetry
	keys.Decode(&ld.Decoder, n, t)
	if n.Get("batch_size") == nil {
		t.BatchSize = min(t.BatchSize, t.QueueSize)
	} else if t.BatchSize > t.QueueSize {
		ld.refuse(n, fmt.Sprintf("is larger than queue_size (%d)", t.QueueSize), "change one of them", "batch_size")
	}
	if t.IdleFlush < t.BatchInterval {
		ld.fail(at(n, "idle_flush"), "idle_flush is shorter than batch_interval", "change one of them")
	}
}

func (ld *loader) loadHost(n *tomldoc.Node) {
	host := keys.Defaults[Host]()
	host.Name = n.Key
	keys.Decode(&ld.Decoder, n, &host)
	if err := CheckName(n.Key); err != nil {
		ld.fail(n, err.Error(), "rename it")
	} else if n.Key == LocalHost {
		ld.fail(n, "has the name that --all-hosts gives this machine", "rename it")
	}
	ld.config.Hosts = append(ld.config.Hosts, host)
}

func (ld *loader) loadStable(n *tomldoc.Node) {
	stable := keys.Defaults[Stable]()
	stable.Name = n.Key
	keys.Decode(&ld.Decoder, n, &stable)
	if !manifest.IsName(n.Key) {
		ld.fail(n, "is not a valid name", manifest.NameRule)
	}
	ld.config.Stables = append(ld.config.Stables, stable)
}
