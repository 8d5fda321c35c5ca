package suite

import (
	"math"
	"slices"
)

// Score sums up episodes. All but Requested and Errors are over those that completed.
type Score struct {
	Requested   int         `json:"requested"`
	Completed   int         `json:"completed"`
	Succeeded   int         `json:"succeeded"`
	Errors      int         `json:"errors"`
	SuccessRate *float64    `json:"success_rate"`
	Interval    *[2]float64 `json:"success_interval"` // Wilson, 95%
	P50MS       *int64      `json:"p50_ms"`
	P95MS       *int64      `json:"p95_ms"`
	// MeanCostUSD is over the episodes whose cost is known, and CostPerSuccessUSD is null unless all are.
	MeanCostUSD       *float64 `json:"mean_cost_usd"`
	CostPerSuccessUSD *float64 `json:"cost_per_success_usd"`
	WithoutCost       int      `json:"episodes_without_cost"`
}

// TaskScore is the score of one task.
type TaskScore struct {
	Task string `json:"task"`
	Score
}

// Versus compares a suite with the first, on the episodes that both completed.
type Versus struct {
	Paired int     `json:"paired"`
	Wins   int     `json:"wins"`
	Losses int     `json:"losses"`
	PValue float64 `json:"p_value"` // exact two-sided sign test
	// ChangedTasks differ between the two in prompt, check or files.
	ChangedTasks []string `json:"changed_tasks"`
}

// Scored is one suite of a report.
type Scored struct {
	Output      string  `json:"output"`
	Description string  `json:"description,omitempty"`
	Agent       string  `json:"agent"`
	Model       *string `json:"model"`
	Score
	Tasks  []TaskScore `json:"tasks"`
	Versus *Versus     `json:"versus_first,omitempty"`
}

// Compare scores each suite, and sets each later one against the first.
func Compare(suites []*Inspection) []Scored {
	scored := make([]Scored, len(suites))
	for i, in := range suites {
		scored[i] = Scored{Output: in.Output, Description: in.Description, Agent: in.Agent, Model: in.Model, Score: score(in.Episodes)}
		byTask := map[string][]Episode{}
		for _, e := range in.Episodes {
			if byTask[e.Task] == nil {
				scored[i].Tasks = append(scored[i].Tasks, TaskScore{Task: e.Task})
			}
			byTask[e.Task] = append(byTask[e.Task], e)
		}
		for j, task := range scored[i].Tasks {
			scored[i].Tasks[j].Score = score(byTask[task.Task])
		}
		if i > 0 {
			scored[i].Versus = versus(suites[0], in)
		}
	}
	return scored
}

func score(episodes []Episode) Score {
	s, cost := Score{Requested: len(episodes)}, 0.0
	var durations []int64
	for _, e := range episodes {
		if e.State == Errored {
			s.Errors++
		}
		if e.State != Completed {
			continue
		}
		if s.Completed, durations = s.Completed+1, append(durations, e.DurationMS); e.succeeded() {
			s.Succeeded++
		}
		if e.CostUSD == nil {
			s.WithoutCost++
		} else {
			cost = sumUSD(cost, *e.CostUSD)
		}
	}
	if s.Completed == 0 {
		return s
	}
	slices.Sort(durations)
	percentile := func(p int) *int64 { return &durations[(p*len(durations)+99)/100-1] }
	s.P50MS, s.P95MS = percentile(50), percentile(95)
	s.SuccessRate, s.Interval = new(float64(s.Succeeded)/float64(s.Completed)), new(wilson(s.Succeeded, s.Completed))
	if priced := s.Completed - s.WithoutCost; priced > 0 {
		s.MeanCostUSD = new(sumUSD(cost/float64(priced), 0))
	}
	if s.Succeeded > 0 && s.WithoutCost == 0 {
		s.CostPerSuccessUSD = new(sumUSD(cost/float64(s.Succeeded), 0))
	}
	return s
}

func wilson(successes, trials int) [2]float64 {
	const z = 1.959964
	k, n := float64(successes), float64(trials)
	centre, half := (k+z*z/2)/(n+z*z), z*math.Sqrt(k*(n-k)/n+z*z/4)/(n+z*z)
	return [2]float64{max(centre-half, 0), min(centre+half, 1)}
}

func versus(first, other *Inspection) *Versus {
	baseline := map[Pair]bool{}
	for _, e := range first.Episodes {
		if e.State == Completed {
			baseline[e.Pair] = e.succeeded()
		}
	}
	v := &Versus{ChangedTasks: []string{}}
	for _, e := range other.Episodes {
		theirs, paired := baseline[e.Pair]
		if !paired || e.State != Completed {
			continue
		}
		switch v.Paired++; {
		case e.succeeded() && !theirs:
			v.Wins++
		case !e.succeeded() && theirs:
			v.Losses++
		}
	}
	for task, sum := range other.tasks {
		if theirs, shared := first.tasks[task]; shared && theirs != sum {
			v.ChangedTasks = append(v.ChangedTasks, task)
		}
	}
	slices.Sort(v.ChangedTasks)
	v.PValue = signTest(v.Wins, v.Losses)
	return v
}

// signTest is the chance that fair coins fall at least this unevenly.
func signTest(wins, losses int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	n, tail := wins+losses, 0.0
	for k := range min(wins, losses) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(2*tail, 1)
}

// InspectAll inspects each directory, or if it is no suite itself, those that List finds in it, by name.
func InspectAll(dirs []string) (suites []*Inspection, err error) {
	for _, dir := range dirs {
		found := search(dir, listDepth)
		if len(found) == 0 {
			found = []string{dir} // for its error
		}
		for _, output := range found {
			in, err := Inspect(output)
			if err != nil {
				return nil, err
			}
			suites = append(suites, in)
		}
	}
	return suites, nil
}
