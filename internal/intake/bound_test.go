package intake

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
)

func TestLongNamesIDsAndResourcesAreCutAndStayDistinct(t *testing.T) {
	long := strings.Repeat("語 x", 20_000)
	first, second := sample(1, "{}"), sample(2, "{}")
	first.Name, first.RunID, second.RunID = long, long+"1", long+"2"
	logs, _ := logsOf(first, second)
	resource := logs.ResourceLogs().At(0).Resource().Attributes()
	resource.PutStr("process.command_line", long)
	resource.PutStr("service.name", "shop")

	records := newIntake(t, event.Standard).Logs(logs, audit.OriginTelemetry)
	require.NotEqual(t, records[0].RunID, records[1].RunID)
	for _, text := range []string{records[0].Name, records[0].RunID, records[1].Resource} {
		require.Contains(t, text, "[CUT:")
		require.Less(t, len(text), 300)
	}
	require.True(t, gjson.Valid(records[1].Resource))
	service, _ := records[1].Sender()
	require.Equal(t, "shop", service)
}
