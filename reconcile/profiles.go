package reconcile

import (
	"context"
	"slices"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/ledger"
)

// Profiles lists the config's profiles.
func (f *Fleet) Profiles(context.Context, api.None) ([]api.Profile, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.profiles(), nil
}

func (f *Fleet) profiles() []api.Profile {
	list := []api.Profile{}
	for _, p := range f.config.Profiles {
		list = append(list, api.Profile{
			Name: p.Name, Description: p.Description, Harnesses: append([]string{}, p.Harnesses...), Autostart: p.Autostart, Active: p.Name == f.profile,
		})
	}
	return list
}

func (f *Fleet) profileNamed(name string) *config.Profile {
	if i := slices.IndexFunc(f.config.Profiles, func(p config.Profile) bool { return p.Name == name }); i >= 0 {
		return &f.config.Profiles[i]
	}
	return nil
}

func (f *Fleet) activeProfile() *config.Profile { return f.profileNamed(f.profile) }

// UseProfile makes a profile the active one and starts its members. Other harnesses keep running.
func (f *Fleet) UseProfile(ctx context.Context, in api.NameRequest) ([]api.Profile, error) {
	by := verbBy(ctx, "use-profile")
	f.mu.Lock()
	defer f.mu.Unlock()
	profile := f.profileNamed(in.Name)
	if profile == nil {
		return nil, problem.Newf(api.CodeUnknownProfile, "no profile is named %q", in.Name).Fix("see what there is: harness profiles")
	}
	if f.closing {
		return nil, errClosing
	}
	f.profile = profile.Name
	f.markUnsaved()
	f.arrange()
	var members []*member
	for _, name := range profile.Harnesses {
		m := f.members[name]
		members = append(members, m)
		f.enable(m, by)
		if m.Run == nil {
			m.Next, m.Crashes = &ticket{Trigger: ledger.TriggerManual}, crashes{}
		}
		f.touch(m)
	}
	f.Outside.Publish(api.Event{Kind: api.EventProfileChanged, At: f.Clock.Now(), Profile: f.profile})
	err := f.awaitApplied(ctx, members)
	return f.profiles(), err
}

// dormant lists the members of autostart profiles that are stored as stopped.
func (f *Fleet) dormant() (members []*member) {
	autostarted := map[string]bool{}
	for _, profile := range f.config.Profiles {
		for _, name := range profile.Harnesses {
			autostarted[name] = autostarted[name] || profile.Autostart
		}
	}
	for _, m := range f.listed() {
		if !m.saved.Enabled && autostarted[m.name] {
			members = append(members, m)
		}
	}
	return members
}

// startProfilesAtBoot falls back on the autostart profiles if the stored profile has left the config.
func (f *Fleet) startProfilesAtBoot() {
	for _, m := range f.dormant() {
		if f.profile != "" && f.activeProfile() == nil {
			f.setIntent(m, true, author{source: "autostart"})
			continue
		}
		notice := f.noticeOf(m, config.NotifyIntentLost, "is in an autostart profile, but was last stopped by "+m.saved.IntentSource)
		notice.Hint = "harness start " + m.name
		f.Outside.Notify(notice)
	}
}

// Summarize fills in the fleet's part of the daemon's status.
func (f *Fleet) Summarize(status *api.Daemon) {
	f.mu.Lock()
	defer f.mu.Unlock()
	status.Harnesses, status.ActiveProfile = len(f.listed()), f.profile
	if f.profile != "" {
		status.ProfileResolved = new(f.activeProfile() != nil)
	}
	for _, m := range f.dormant() {
		status.DormantAutostart = append(status.DormantAutostart, m.name)
	}
}
