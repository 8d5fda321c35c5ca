package daemon

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/durable"
	"harness/internal/problem"
	"harness/internal/redact"
)

func (d *daemon) lastGoodFile() string { return filepath.Join(d.Layout.State, "config.last-good.json") }

// configure loads the config. A daemon that nobody watches start, after a crash or at boot, falls back
// on the last good one: a half-made edit must not take the fleet down.
func (d *daemon) configure(context.Context) error {
	path := config.ConfigPath(d.Flags, os.Getenv, d.Layout)
	cfg, fault := config.Load(path, d.Layout)
	restarted := len(d.stored) > 0
	installed := d.store.Available() && os.Args[0] != d.Layout.Binary()
	if fault != nil && (restarted || installed) || fault == nil && restarted && len(cfg.Harnesses) == 0 {
		if last := d.lastGood(path); last != nil && (fault != nil || len(last.Harnesses) > 0) {
			if cfg = last; fault == nil {
				fault = errEmptied
			}
		}
	}
	if cfg == nil {
		return fault
	}
	var err error
	if d.settings, err = config.ResolveSettings(d.Flags, os.Getenv, cfg, d.Layout); err != nil {
		return err
	}
	if err := d.openLog(); err != nil {
		return err
	}
	if d.config = cfg; fault != nil {
		d.refuseConfig(fault)
		return nil
	}
	d.acceptConfig(cfg)
	return nil
}

var errEmptied = problem.New(api.CodeReloadFailed, "the config has no harnesses left, so it was not applied").
	Fix("if you mean to remove them all: harness reload")

func (d *daemon) lastGood(path string) *config.Config {
	data, err := os.ReadFile(d.lastGoodFile())
	if err != nil {
		return nil
	}
	last, err := config.Restore(data, d.Layout)
	if err != nil {
		d.log.Error("cannot use the last good config", "error", err)
		return nil
	}
	if last.Path != path {
		return nil
	}
	return last
}

func (d *daemon) acceptConfig(cfg *config.Config) {
	d.mu.Lock()
	d.config, d.configError = cfg, ""
	d.mu.Unlock()
	for _, warning := range cfg.Warnings {
		d.log.Warn(warning.Error())
	}
	snapshot, err := cfg.Snapshot()
	if old, _ := os.ReadFile(d.lastGoodFile()); err == nil && !bytes.Equal(old, snapshot) { // none is as good as another
		err = durable.WriteFile(d.lastGoodFile(), snapshot)
	}
	if err != nil {
		d.log.Warn("cannot keep a copy of the config", "error", err)
	}
}

func (d *daemon) refuseConfig(fault error) {
	text := redact.String(fault.Error())
	d.mu.Lock()
	d.configError = text
	d.mu.Unlock()
	d.log.Error("the config was not applied; the last good one stays in force", "error", text)
	outside{d}.Publish(api.Event{Kind: api.EventReloadFailed, Error: text})
}

// reload applies the config file, or leaves the last good one in force. A watched change is never
// trusted to remove every harness: editors save through an empty file.
func (d *daemon) reload(watched bool) error {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	cfg, err := config.Load(d.settings.Config, d.Layout)
	if err == nil && watched && len(cfg.Harnesses) == 0 && len(d.currentConfig().Harnesses) > 0 {
		err = errEmptied
	}
	if err == nil {
		cfg.Reuse(d.currentConfig())
		err = d.fleet.Apply(cfg)
	}
	if err != nil {
		d.refuseConfig(err)
		refusal := problem.From(err)
		refusal.Code, refusal.Message = api.CodeReloadFailed, refusal.Message+"\nthe previous config stays in force"
		return refusal
	}
	d.notifier.Apply(cfg.Notify)
	d.sources.Apply(cfg)
	d.ledger.SetOptions(ledgerOptions(cfg))
	d.acceptConfig(cfg)
	d.log.Info("reloaded", "harnesses", len(cfg.Harnesses))
	outside{d}.Publish(api.Event{Kind: api.EventConfigReloaded})
	select {
	case d.watchAgain <- struct{}{}:
	default:
	}
	return nil
}
