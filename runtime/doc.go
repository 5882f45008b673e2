// Package swarmkit is what an agent program imports to record what it does.
//
//	import swarmkit "github.com/swarmkit/swarmkit/runtime"
//
// [Open] returns an [SDK], and [SDK.Run] starts a run. From there on the context carries
// everything: [Turn], [CallModel], [Tool], [Skill], [Delegate], [Parallel], [Compact], [Workflow],
// [Plan] and [Select] each run a function inside a scope. A scope is an OpenTelemetry span with an
// opening and a closing event, and it is closed however the function ends, a panic included.
// [RecordEvent] adds any other event, and [EvaluateAction] asks the workspace's policy.
//
// A step does not begin until its opening events are in the spool, a file that outlives the
// process, and does not return until its closing event is. Events are redacted before they are
// written there. Delivery reads the spool in the background.
package swarmkit
