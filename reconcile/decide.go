package reconcile

import "time"

// launchPatience is how long a started unit may take to ask for admission before it is looked at.
const launchPatience = 2 * time.Second

// step is one piece of I/O that moves a unit toward what is wanted.
type step int

const (
	rest        step = iota
	stepCollect      // read exit records and the unit's state
	stepReap         // take an exit from the manager, ahead of its record
	stepVet          // check that a caller is the unit's launcher
	stepStop
	stepDefine
	stepStart
	stepSpawn // hand the launcher its program
	stepClose // end the run's record
	stepTimer
	stepCheckTimer
	stepLimits
	stepRemove
)

// want is what the harness's policy asks of one unit.
type want int

const (
	wantDown    want = iota
	wantWaiting      // up, with its launcher held back: systemctl then sees a unit that it can stop
	wantProgram
)

// unitFacts is what is known of one unit.
type unitFacts struct {
	Cued     bool // something may have happened to it
	Callers  bool // someone claims to be its launcher
	Up       bool // it has processes, or the manager is about to give it some
	Stray    bool // it runs a program that no run accounts for
	Launcher bool // its launcher waits
	Spawned  bool // the program runs
	Stale    bool // its definition is missing or old
	Tried    bool // it has been started since its launcher was last seen
}

// decide picks the next step for a unit. It does no I/O, so every rule is one row of a table test.
func decide(wanted want, unit unitFacts) step {
	switch {
	case unit.Cued:
		return stepCollect
	case unit.Callers:
		return stepVet
	case unit.Stray, wanted == wantDown && (unit.Up || unit.Spawned):
		return stepStop
	case unit.Spawned:
		return rest
	case unit.Stale && unit.Up:
		return stepStop // a unit can be redefined only between runs
	case unit.Stale:
		return stepDefine
	case wanted == wantProgram && unit.Launcher:
		return stepSpawn
	case !unit.Up && (wanted == wantProgram || wanted == wantWaiting && !unit.Tried):
		return stepStart
	}
	return rest
}
