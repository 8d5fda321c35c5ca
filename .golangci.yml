version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Imports run one way. Each group may import, of this module, only what it allows.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/ledger/*.go", "**/systemd/*.go", "**/systemd/embedded/*.go", "**/internal/screen/*.go", "**/internal/redact/*.go", "**/internal/schedule/*.go", "**/internal/proc/*.go", "**/internal/wait/*.go", "**/internal/cores/*.go", "!$test"]
          allow: [harness/internal/problem, harness/internal/proc, harness/systemd$]
          deny:
            - {pkg: harness/, desc: this package knows nothing of harnesses}
        definitions:
          list-mode: lax
          files: ["**/internal/config/**", "**/internal/api/**", "**/internal/launch/**", "**/units/*.go", "!$test"]
          allow: [harness/ledger, harness/internal/problem, harness/internal/paths, harness/internal/durable, harness/internal/rawio, harness/internal/proc, harness/internal/wait, harness/internal/cores, harness/internal/redact, harness/internal/schedule, harness/internal/config, harness/internal/launch, harness/systemd$]
          deny:
            - {pkg: harness/, desc: definitions import only leaves}
        fleet:
          list-mode: lax
          files: ["**/internal/agent/**", "**/internal/broker/**", "**/internal/logs/**", "**/internal/notify/**", "**/internal/trigger/**", "**/reconcile/*.go", "!$test"]
          allow: [harness/ledger, harness/internal/problem, harness/internal/paths, harness/internal/durable, harness/internal/rawio, harness/internal/proc, harness/internal/wait, harness/internal/cores, harness/internal/redact, harness/internal/schedule, harness/internal/config, harness/internal/api, harness/internal/agent, harness/internal/broker, harness/internal/launch, harness/internal/logs, harness/internal/notify, harness/internal/screen, harness/internal/trigger, harness/systemd$, harness/units]
          deny:
            - {pkg: harness/, desc: the fleet and its parts import nothing that is built on them}
        services:
          list-mode: lax
          files: ["**/internal/history/**", "**/internal/metrics/**", "**/internal/telemetry/**", "**/internal/ondemand/**", "**/internal/runapi/**", "!$test"]
          allow: [harness/ledger, harness/internal/problem, harness/internal/paths, harness/internal/durable, harness/internal/rawio, harness/internal/proc, harness/internal/wait, harness/internal/cores, harness/internal/redact, harness/internal/schedule, harness/internal/config, harness/internal/api, harness/internal/agent, harness/internal/broker, harness/internal/launch, harness/internal/logs, harness/internal/notify, harness/internal/screen, harness/internal/trigger, harness/systemd$, harness/units, harness/reconcile, harness/internal/history, harness/internal/ondemand]
          deny:
            - {pkg: harness/, desc: what the daemon serves imports no client and no wiring}
        clients:
          list-mode: lax
          files: ["**/internal/attach/**", "**/internal/mcp/**", "**/internal/reconnect/**", "**/internal/remote/**", "**/internal/runner/**", "**/internal/sshd/**", "**/internal/stable/**", "**/internal/suite/**", "**/internal/tui/**", "**/internal/ui/**", "**/internal/workflow/**", "!$test"]
          allow: [harness/ledger, harness/internal/problem, harness/internal/paths, harness/internal/durable, harness/internal/rawio, harness/internal/proc, harness/internal/wait, harness/internal/cores, harness/internal/redact, harness/internal/schedule, harness/internal/config, harness/internal/api, harness/internal/agent, harness/internal/logs, harness/internal/screen, harness/internal/attach, harness/internal/reconnect, harness/internal/runner, harness/internal/tui, harness/internal/ui]
          deny:
            - {pkg: harness/, desc: a client reaches the daemon only through api}
        dbus:
          list-mode: lax
          files: ["$all", "!**/systemd/*.go", "!**/systemd/systemdtest/*.go", "!**/internal/bench/*.go"]
          deny:
            - {pkg: github.com/godbus/dbus, desc: only package systemd speaks to systemd}
            - {pkg: github.com/coreos/go-systemd, desc: only package systemd speaks to systemd}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
