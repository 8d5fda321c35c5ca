package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"harness/internal/agent"
	"harness/internal/config"
	"harness/internal/paths"
	"harness/ledger"
)

const (
	maxPark = 8 * 24 * time.Hour
	// releaseGap spaces the starts of harnesses that one park held.
	releaseGap       = 5 * time.Second
	ruleLoginExpired = "login_expired"
	// quotaErrorsToPark within quotaWindow, with no reset time, park a resident.
	quotaErrorsToPark = 3
	quotaWindow       = 10 * time.Minute
	// retryPatience is how long an agent may go on retrying a refused call by itself.
	retryPatience = 5 * time.Minute
)

// park keeps the users of one account down. It holds no text of the error.
type park struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Rule    string    `json:"rule"`
	Streak  int       `json:"streak,omitempty"`  // parks in a row with no successful call between
	Members []string  `json:"members,omitempty"` // in the order of their release
}

func (p park) why() string {
	if p.Rule == ruleLoginExpired {
		return "its login has expired"
	}
	return "it is parked at a usage limit (" + p.Rule + ")"
}

// quotaAccount names those who share a usage limit.
func quotaAccount(def *config.Harness) string {
	if def.QuotaGroup != "" {
		return "group:" + def.QuotaGroup
	}
	return "harness:" + def.Name
}

// loginAccount names those who share a login: a group, or else the agents of one kind with the same variables.
func loginAccount(def *config.Harness) string {
	if def.QuotaGroup != "" || def.Agent() == "" {
		return quotaAccount(def)
	}
	return "login:" + def.Adapter.Name + ":" + paths.ID(strings.Join(append(environment(def.Env).list(), def.EnvFiles...), "\x00"))
}

// parkOf is the park that holds a member longest, and when it lets that member go.
func (f *Fleet) parkOf(m *member, now time.Time) (longest park, release time.Time) {
	if len(f.parks) == 0 || m.ownAccount() {
		return longest, release
	}
	for _, account := range []string{quotaAccount(m.def), loginAccount(m.def)} {
		if p := f.parks[account]; p != nil {
			at := p.Until.Add(time.Duration(max(0, slices.Index(p.Members, m.name))) * releaseGap)
			if at.After(now) && at.After(release) {
				longest, release = *p, at
			}
		}
	}
	return longest, release
}

// shouldPark gives a resident that was told no reset time a few tries to get through by itself.
func shouldPark(limit *agent.Limit, oneShot bool) bool {
	return limit != nil && (oneShot || !limit.Until.IsZero() || limit.Count >= quotaErrorsToPark)
}

// stuckAtLimit reports whether to park an agent that still runs. Its own retries come seconds apart,
// and mostly get through, so they are given time.
func (m *member) stuckAtLimit(now time.Time) bool {
	limit := m.seen.Limit
	switch resident := !m.def.IsOneShot(); {
	case !shouldPark(limit, false):
		return false
	case !limit.Until.IsZero() && !now.Before(limit.Until):
		return false // the limit lifted while no daemon ran
	case resident && (!limit.Until.IsZero() || m.seen.Activity == agent.Idle):
		return true
	}
	return m.reached(limit.Since.Add(retryPatience), now)
}

// withEarlierLimit adds the quota errors of the runs just before, for an agent that exits at each.
func (m *member) withEarlierLimit(seen agent.State) agent.State {
	if earlier := m.Limit; earlier != nil && seen.Limit != nil && seen.LastCall.IsZero() && seen.Limit.At.Sub(earlier.Since) <= quotaWindow {
		limit := *seen.Limit
		limit.Since, limit.Count = earlier.Since, limit.Count+earlier.Count
		seen.Limit = &limit
	}
	return seen
}

// holdAfter begins the hold that a run's end calls for.
func (f *Fleet) holdAfter(m *member, now time.Time) {
	r, seen := m.Run, m.seen
	record := &r.Record
	m.Limit = seen.Limit
	switch {
	case seen.Mismatch != nil && r.Def.ModelPin != nil && r.Def.ModelPin.OnMismatch == config.MismatchHold:
		f.holdForModel(m)
	case record.Reason == ledger.ReasonLoginExpired:
		f.parkForLogin(m, now)
	case record.Outcome == ledger.QuotaParked && seen.Limit != nil:
		m.Limit = nil
		if r.Asked == nil || !r.Asked.Hold {
			f.parkForQuota(m, *seen.Limit, now)
		}
	case record.Reason == ledger.ReasonResume && record.Kind == ledger.Resident:
		r.Permanent = true
		record.Detail = fmt.Sprintf("cannot resume session %s; restore it, or begin anew: harness start %s --fresh", r.Session, m.name)
	}
}

func (f *Fleet) parkForQuota(m *member, limit agent.Limit, now time.Time) {
	if p, begun := f.beginPark(m, quotaAccount, limit.Rule, limit.Until, now); begun {
		f.noticeParked(m, config.NotifyParked, p, "")
	}
}

// parkForLogin tries again after quota_backoff. Only the first park of a streak is announced.
func (f *Fleet) parkForLogin(m *member, now time.Time) {
	if p, begun := f.beginPark(m, loginAccount, ruleLoginExpired, time.Time{}, now); begun && p.Streak == 1 {
		f.noticeParked(m, config.NotifyLoginExpired, p, "log in again, then: harness start "+m.owner())
	}
}

func (f *Fleet) beginPark(m *member, accountOf func(*config.Harness) string, rule string, reset, now time.Time) (park, bool) {
	if m.ownAccount() {
		return park{}, false
	}
	account := accountOf(m.def)
	last := cmp.Or(f.parks[account], &park{})
	if now.Before(last.Until) {
		if reset.After(last.Until) {
			last.Until = earliest(reset, now.Add(maxPark))
			f.markUnsaved()
			f.nudgeAll()
		}
		return *last, false
	}
	p := &park{Since: now, Rule: rule, Streak: last.Streak + 1, Until: earliest(reset, now.Add(maxPark))}
	if !reset.After(now) {
		p.Until = now.Add(min(m.def.QuotaBackoff<<min(last.Streak, 12), m.def.QuotaBackoffMax))
	}
	for _, other := range f.listed() {
		if accountOf(other.def) != account {
			continue
		}
		if f.nudge(other); other.saved.Enabled || other.def.IsJob() {
			p.Members = append(p.Members, other.name)
		}
	}
	f.parks[account] = p
	f.markUnsaved()
	f.nudge(m)
	m.note(p.why() + ", until " + p.Until.Local().Format(time.DateTime))
	return *p, true
}

// liftPark ends a member's parks now. It goes first, and the others follow at intervals.
func (f *Fleet) liftPark(m *member, now time.Time) {
	for _, account := range []string{quotaAccount(m.def), loginAccount(m.def)} {
		if p := f.parks[account]; p != nil {
			p.Until = earliest(p.Until, now)
			p.Members = slices.Insert(slices.DeleteFunc(p.Members, func(name string) bool { return name == m.name }), 0, m.name)
		}
	}
	f.markUnsaved()
	f.nudgeAll()
}

// endParkStreak makes the next park a first one again, once a run that began after it has got a call through.
func (f *Fleet) endParkStreak(m *member) {
	for _, account := range []string{quotaAccount(m.def), loginAccount(m.def)} {
		if p := f.parks[account]; p != nil && p.Streak > 0 && !m.ownAccount() && !m.Run.Record.StartedAt.Before(p.Until) {
			p.Streak = 0
			f.markUnsaved()
			if p.Rule == ruleLoginExpired {
				f.notice(m, config.NotifyRecovered, "its login works again")
			}
		}
	}
}

// holdForModel keeps a harness down, after another model than its pin answered, until it is started by hand.
func (f *Fleet) holdForModel(m *member) {
	if owner := f.ownerOf(m); !owner.saved.ModelHold {
		owner.saved.ModelHold = true
		f.markUnsaved()
		f.nudge(owner)
		f.noticeFailed(m, "held: another model than its model_pin answered")
	}
}
