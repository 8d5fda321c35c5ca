package reconcile

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/ledger"
	"harness/systemd"
)

// scope says where a member came from, and so how long it lives.
type scope int

const (
	scopeGlobal scope = iota
	scopeProject
	scopeScratch  // until rm, or the daemon stops
	scopeOnDemand // one run, beside others of the same harness
)

// member is one harness. All but nudged is guarded by Fleet.mu.
type member struct {
	name    string
	def     *config.Harness
	session *broker.Session
	saved   saved
	live

	tracker         *agent.Tracker
	seen            agent.State             // the tracker's latest
	prices          map[string]config.Price // that the tracker has
	holds           []hold
	queue           []firing
	skips           map[skipKey]ledger.Run // records that further skips are counted in
	nextRun         time.Time
	health          health
	memory          memoryWatch
	sentAt, sendEnd time.Time // of the last send

	service     string // the fingerprint of the unit that def asks for
	defined     string // and of the one that the manager has
	undefinable string // and of one that the manager refused
	timer       systemd.Timer
	timerText   string // its fingerprint
	timerSet    string // and that of the one that the manager has
	timerCued   bool   // someone may have stopped it

	shown     shown
	written   liveStamp
	wake      time.Time
	retryAt   time.Time // no step before this: the manager failed
	changed   signal
	working   bool
	turn      turn
	removing  bool
	inProfile bool
	gone      bool
	nudged    atomic.Bool
}

// live is what a member keeps across a daemon restart, but not across a reboot or `daemon stop`.
type live struct {
	Scope scope    `json:"scope,omitempty"`
	Env   []string `json:"env,omitempty"` // a scratchpad's caller's

	Main slot    `json:"main,omitzero"`
	Hook *slot   `json:"hook,omitempty"`
	Run  *run    `json:"run,omitempty"`
	Next *ticket `json:"next,omitempty"`

	Verbs   []string      `json:"verbs,omitempty"` // the keys of the latest starts, stops and restarts
	Failed  bool          `json:"failed,omitempty"`
	Held    bool          `json:"held,omitempty"` // its next start is a release
	Paused  bool          `json:"paused,omitempty"`
	Limit   *agent.Limit  `json:"limit,omitempty"`   // quota errors that ended earlier runs, too few to park
	Alerted bool          `json:"alerted,omitempty"` // a person was told, and is owed "recovered"
	Crashes crashes       `json:"crashes,omitzero"`
	Limits  config.Limits `json:"limits,omitzero"` // as the unit has them

	Restarts      int       `json:"restarts,omitempty"`
	Stalls        int       `json:"stalls,omitempty"` // with no call between
	Rotations     int       `json:"rotations,omitempty"`
	LastStarted   time.Time `json:"last_started,omitzero"`
	LastExitAt    time.Time `json:"last_exit_at,omitzero"`
	LastExitCode  int       `json:"last_exit_code,omitempty"`
	LastCall      time.Time `json:"last_call,omitzero"`
	LastFailure   string    `json:"last_failure,omitempty"`
	ToldOverUntil time.Time `json:"told_over_until,omitzero"`

	ToldOfFleetUntil time.Time `json:"told_of_fleet_until,omitzero"` // it sent the one notice of the fleet's cap

	draining   bool
	spawnError error // why the latest run never had a process
}

// slot is one unit of a member: its own, or that of a hook.
type slot struct {
	Name     string `json:"name,omitempty"`     // of a hook; the unit and the launch id follow from it
	Up       bool   `json:"up,omitempty"`       // see unitFacts
	Stopping bool   `json:"stopping,omitempty"` // we asked, so the stop is no operator's

	member   *member
	unit, id string
	cued     bool
	exit     *systemd.Exit // what the manager has told, ahead of ExecStopPost
	reaped   string        // the invocation whose exit the manager told, until its ExecStopPost calls
	looking  bool          // a cue is being followed up
	leaving  bool          // the manager is stopping its program, for someone else
	stray    bool
	callers  []*caller
	launcher *caller
	tries    int
	silent   string // the invocation last seen with no launcher calling
	lookAt   time.Time
}

// caller is a process on the launch socket, waiting for its program.
type caller struct {
	*launch.Request
	ctx     context.Context
	cgroup  string
	release context.CancelFunc
}

// ticket is a start that is owed to a harness that is no job.
type ticket struct {
	Trigger   ledger.Trigger `json:"trigger"`
	NotBefore time.Time      `json:"not_before,omitzero"`
	Delay     time.Duration  `json:"delay,omitempty"`
}

// stage is how far a run has come.
type stage int

const (
	stagePreRun stage = iota
	stageMain
	stagePostRun
	stageDone // only its record is left to close
)

// run is a member's open ledger record and the work behind it.
type run struct {
	Record ledger.Run      `json:"record"`
	Def    *config.Harness `json:"def"` // as it was started
	Stage  stage           `json:"stage"`
	Proc   *process        `json:"proc,omitempty"` // of this stage
	Stop   *order          `json:"stop,omitempty"`
	Asked  *order          `json:"asked,omitempty"` // the order that ended it
	Input  agent.Input     `json:"input,omitzero"`
	Prior  agent.Usage     `json:"prior,omitzero"` // the totals of the conversation that it continues

	Workdir   string    `json:"workdir,omitempty"`
	DataDir   string    `json:"data_dir,omitempty"`
	Session   string    `json:"session,omitempty"`
	Streamed  bool      `json:"streamed,omitempty"`
	EnvStamp  string    `json:"env_stamp,omitempty"`
	OpenUntil time.Time `json:"open_until,omitzero"` // the end of its window or lease
	StalledAt time.Time `json:"stalled_at,omitzero"`
	ResultAt  time.Time `json:"result_at,omitzero"`
	ThawedAt  time.Time `json:"thawed_at,omitzero"`
	Permanent bool      `json:"permanent,omitempty"` // it could not start, and a retry cannot help

	granted      bool // its program has been executed
	adopted      bool // an earlier daemon spawned its process
	recorded     bool // the ledger has closed it already
	usageSaved   time.Time
	usageUnsaved bool
	hungUp       bool // its terminal died with an earlier daemon
}

// process is a program that a launcher has been given.
type process struct {
	Invocation string    `json:"invocation"`
	PID        int       `json:"pid"`
	Cgroup     string    `json:"cgroup,omitempty"`
	Since      time.Time `json:"since"`
	OOMKills   int       `json:"oom_kills,omitempty"` // that its log tells of
}

// add registers a member. The caller touches it.
func (f *Fleet) add(name string, def *config.Harness, from scope) *member {
	m := &member{name: name, Scope: from}
	m.draining = f.draining && from != scopeOnDemand
	f.place(m, &m.Main, name)
	f.redefine(m, def)
	if from == scopeOnDemand {
		m.session = f.Broker.Transient(name, m.Main.unit, def.Name)
	} else {
		m.session = f.Broker.Session(name, m.Main.unit)
	}
	f.members[name], f.beside[f.Units.PinName(name)], f.beside[f.Units.TimerName(name)] = m, m, m
	f.order = append(f.order, m)
	return m
}

// place makes a slot findable by its launcher and by the manager's cues.
func (f *Fleet) place(m *member, s *slot, name string) {
	s.member, s.unit, s.id = m, f.Units.ServiceName(name), paths.ID(name)
	f.slots[s.id], f.slots[s.unit] = s, s
}

func (f *Fleet) displace(s *slot) {
	delete(f.slots, s.id)
	delete(f.slots, s.unit)
	for _, c := range s.callers {
		c.release()
	}
	s.dismiss()
}

func (f *Fleet) redefine(m *member, def *config.Harness) {
	m.def = def
	m.nextRun = time.Time{}
	if m.Scope != scopeOnDemand && def.Enqueue == "" {
		m.service = f.serviceOf(m, &m.Main).Fingerprint()
	}
}

// forget drops a member whose units are gone.
func (f *Fleet) forget(m *member) {
	m.gone = true
	f.displace(&m.Main)
	delete(f.beside, f.Units.PinName(m.name))
	delete(f.beside, f.Units.TimerName(m.name))
	m.changed.broadcast()
	f.changed.broadcast()
	if !m.removing {
		return // the daemon is stopping: its intent stays
	}
	delete(f.members, m.name)
	if m.Scope != scopeOnDemand {
		f.publish(m, f.Clock.Now(), api.Event{Kind: api.EventRemoved})
	}
	f.order = slices.DeleteFunc(f.order, func(other *member) bool { return other == m })
	if m.durable() {
		f.markUnsaved()
	}
}

// dismiss hangs up on the slot's launcher.
func (s *slot) dismiss() {
	if s.launcher != nil {
		s.launcher.release()
		s.launcher = nil
	}
}

// wakeAt asks for another touch at a time, unless it is zero.
func (m *member) wakeAt(at time.Time) { m.wake = earliest(m.wake, at) }

// reached reports whether a deadline has passed, and asks to be woken for one that has not.
func (m *member) reached(deadline, now time.Time) bool {
	if now.Before(deadline) {
		m.wakeAt(deadline)
		return false
	}
	return true
}

func (m *member) durable() bool { return m.Scope == scopeGlobal || m.Scope == scopeProject }

// fired reports whether the member runs only when something fires it, and is never respawned.
func (m *member) fired() bool { return m.def.IsJob() || m.Scope == scopeOnDemand }

// program is the harness's own process, while it has one.
func (m *member) program() *process {
	if m.Run == nil || m.Run.Stage != stageMain {
		return nil
	}
	return m.Run.Proc
}

// running reports whether the program has been executed and not asked to stop.
func (m *member) running() bool { return m.program() != nil && !m.Run.Stop.immediate() }

// active is the slot of the run's current stage, or nil.
func (m *member) active() *slot {
	switch {
	case m.Run == nil || m.Run.Stage == stageDone:
		return nil
	case m.Run.Stage == stageMain:
		return &m.Main
	}
	return m.Hook
}

// process is what runs in a slot, or nil.
func (s *slot) process() *process {
	if s.member.active() != s {
		return nil
	}
	return s.member.Run.Proc
}

func (m *member) state() api.State {
	r := m.Run
	switch {
	case r != nil && (r.Stop.immediate() || r.Asked != nil || m.Main.leaving && m.program() != nil):
		return api.Stopping
	case m.Crashes.flapping() && (r != nil || m.Next != nil):
		return api.Degraded
	case r != nil && r.Stage > stageMain && r.Record.ExitCode != nil, m.program() != nil && r.granted:
		return api.Running
	case r != nil:
		return api.Starting
	case m.Next != nil:
		return api.Restarting
	case m.Failed:
		return api.Failed
	}
	return api.Stopped
}

// note writes a lifecycle line to the harness's log, the run's log and the journal.
func (m *member) note(text string) {
	if m.Run != nil && m.Run.Record.Log != "" && m.fired() {
		m.session.NoteRun(m.Run.Record.Log, text)
		return
	}
	m.session.Note(text)
}

// owner is the name that the member's runs are recorded and counted under.
func (m *member) owner() string { return cmp.Or(m.def.Name, m.name) }

// ownerOf is the member that keeps what must outlive an on-demand run.
func (f *Fleet) ownerOf(m *member) *member {
	if owner := f.members[m.owner()]; owner != nil {
		return owner
	}
	return m
}
