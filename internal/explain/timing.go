package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

type interval struct{ from, to int64 }

// intervals are sorted and do not overlap.
type intervals []interval

func merged(all []interval) (joined intervals) {
	slices.SortFunc(all, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	for _, i := range all {
		if last := len(joined) - 1; last >= 0 && i.from <= joined[last].to {
			joined[last].to = max(joined[last].to, i.to)
		} else if i.to > i.from {
			joined = append(joined, i)
		}
	}
	return joined
}

// within returns how much of the time from one instant to another they cover.
func (all intervals) within(from, to int64) (covered int64) {
	at, _ := slices.BinarySearchFunc(all, from, func(i interval, from int64) int { return cmp.Compare(i.to, from) })
	for ; at < len(all) && all[at].from < to; at++ {
		covered += min(all[at].to, to) - max(all[at].from, from)
	}
	return covered
}

// waits returns the times at which a person's answer was awaited.
func (t *Tree) waits() intervals {
	var all []interval
	for _, r := range t.family {
		for _, review := range r.Reviews {
			all = append(all, interval{firstRequest(review).Time, t.waitOf(review)})
		}
	}
	if end := t.ending(); end != nil && end.Foreign != nil && t.Status == semconv.StatusPartial {
		all = append(all, interval{end.End, cmp.Or(t.ResumedAt, t.now)})
	}
	return merged(all)
}

// pathFinder walks the critical path: back from the end, always into the span that the rest was
// waiting for. Each instant of the run goes to exactly one span, or to people.
type pathFinder struct {
	waits  intervals
	people int64
}

// findPath marks the critical path, and returns how much of it was spent waiting for people.
func (t *Tree) findPath() (people int64) {
	t.top.critical = 0
	for _, n := range t.nodes {
		n.critical, n.onPath = 0, false
	}
	p := pathFinder{waits: t.waits()}
	if _, known := t.top.took(); known {
		p.walk(t.top, t.top.Start, t.top.End)
	}
	return p.people
}

func (p *pathFinder) walk(n *node, from, cursor int64) {
	n.onPath = true
	keep := func(since int64) {
		waited := p.waits.within(since, cursor)
		p.people, n.critical, cursor = p.people+waited, n.critical+cursor-since-waited, since
	}
	enter := func(child *node) {
		keep(min(child.End, cursor))
		start := max(child.Start, from)
		p.walk(child, start, cursor)
		cursor = start
	}
	// A hand-over may overlap by slack, or leave a gap.
	const slack = int64(2 * time.Millisecond)
	gap := max(slack, (cursor-from)/50)
	children := slices.DeleteFunc(slices.Clone(n.children), func(c *node) bool { return c.Start <= 0 || c.End <= max(c.Start, from) })
	slices.SortStableFunc(children, func(a, b *node) int { return cmp.Compare(b.End, a.End) })
	// beside is the earliest child that was still running at the cursor. It fills a gap that no other does.
	var beside *node
	for _, child := range children {
		if beside != nil && beside.Start < cursor && max(child.End, from) < cursor-gap {
			enter(beside)
		}
		switch {
		case child.Start >= cursor || cursor <= from:
		case child.End <= cursor+slack:
			enter(child)
		case beside == nil || child.Start < beside.Start:
			beside = child
		}
	}
	if beside != nil && beside.Start < cursor && from < cursor-gap {
		enter(beside)
	}
	keep(from)
}

// timeFindings say where the run's time went.
func (t *Tree) timeFindings() (steps []*Step) {
	people := t.findPath()
	whole, known := t.top.took()
	if !known || whole < time.Millisecond {
		return nil
	}
	type part struct {
		name    string
		time    int64
		count   int
		longest *node
	}
	kinds := []*part{{name: "model calls"}, {name: "tools and skills"}, {name: "waiting for people", time: people}, {name: "everything else"}}
	if len(t.Run.Executions) > 1 && t.nodes[0].Foreign == nil {
		kinds = append(kinds, &part{name: "until it was resumed"})
	}
	kinds[len(kinds)-1].time = t.top.critical
	var calls []*part
	byTask := map[task]*part{}
	// holder is the call or scope that a span's time counts for: a request within a model call is that call.
	holder := map[*node]*node{}
	for _, n := range t.nodes {
		if !n.onPath {
			continue
		}
		h := n
		if above := holder[n.up]; n.Scope == semconv.ScopeOther && above != nil && above.isCall() {
			h = above
		}
		holder[n] = h
		switch h.Scope {
		case semconv.ScopeModel, semconv.ScopePlan, semconv.ScopeSelection: // the last two are a model call with no events
			kinds[0].time += n.critical
		case semconv.ScopeTool, semconv.ScopeSkill:
			kinds[1].time += n.critical
		default:
			if kinds[3].time += n.critical; h.Scope == semconv.ScopeTurn || h.isAgent() {
				continue
			}
		}
		p := byTask[h.task()]
		if p == nil {
			p = &part{name: t.name(h), longest: h}
			byTask[h.task()], calls = p, append(calls, p)
		}
		if p.time += n.critical; h == n {
			p.count++
		}
		if h.critical > p.longest.critical {
			p.longest = h
		}
	}
	describe := func(step *Step, parts []*part, most int) string {
		slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.time, a.time) })
		var texts []string
		for _, p := range parts[:min(len(parts), most)] {
			share := Share{Name: p.name, Count: p.count, DurationMS: millis(p.time)}
			percent := 100 * float64(p.time) / float64(whole)
			if p.longest != nil {
				share.Position = p.longest.first().Position
			}
			if step.Shares = append(step.Shares, share); percent >= 1 {
				texts = append(texts, fmt.Sprintf("%s%s %s (%.0f%%)", p.name, times(p.count), lasting(p.time), percent))
				if p.longest != nil {
					step.cite(share.Position)
				}
			}
		}
		return strings.Join(texts, ", ")
	}
	split := t.finding(FindingTime, t.top, t.Run.Steps[0])
	split.DurationMS, split.Summary = millis(int64(whole)), "of "+term.Duration(whole)+": "+describe(split, kinds, len(kinds))
	steps = append(steps, split)
	if len(calls) > 0 {
		longest := slices.MaxFunc(calls, func(a, b *part) int { return cmp.Compare(a.time, b.time) }).longest
		path := t.finding(FindingCriticalPath, longest, longest.first())
		if path.Summary = describe(path, calls, 3); path.Summary != "" {
			steps = append(steps, path)
		}
	}
	return steps
}

// waitFinding sums the time that people took.
func (t *Tree) waitFinding(chain []*Step) []*Step {
	waited := t.waits().within(0, 1<<63-1)
	var step *Step
	for _, s := range chain {
		if s.Kind == KindApproval && !s.Claim && s.Decision != DecisionStop && (s.DurationMS != nil || s.DecidedAt == "" && s.Decision != "") {
			if step == nil {
				step = restate(FindingPeople, s)
			}
			step.Count++
			step.cite(s.Position)
		}
	}
	if step == nil || waited < int64(time.Millisecond) {
		return nil
	}
	step.DurationMS, step.Summary = millis(waited), fmt.Sprintf("waited %s for people, over %s", lasting(waited), term.Plural(step.Count, "request"))
	return []*Step{step}
}
