package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

var source = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// Grafana's names of units.
const (
	count    = "short"
	dollars  = "currencyUSD"
	seconds  = "s"
	share    = "percentunit"
	size     = "bytes"
	perSec   = "cps"
	toATrace = "Each diamond is a run: point at it to open its trace."
)

func board(title string) *dashboard.DashboardBuilder {
	return dashboard.NewDashboardBuilder("swarmkit: "+title).Tags([]string{"swarmkit"}).Time("now-3h", "now").Refresh("30s").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("swarmkit").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{"swarmkit"}).KeepTime(true).IncludeVars(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Metrics").Type("prometheus"))
}

// boardByService is a board whose queries use [of].
func boardByService(title string) *dashboard.DashboardBuilder {
	return board(title).WithVariable(dashboard.NewQueryVariableBuilder("service").Label("Service").Datasource(source).
		Query(dashboard.StringOrMap{String: new(`label_values({__name__=~"swarmkit_runs_total|swarmkit_open_runs|swarmkit_model_calls_total"}, service)`)}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Multi(true).IncludeAll(true).AllValue(".*").
		Current(dashboard.VariableOption{Text: dashboard.StringOrArrayOfString{String: new("All")}, Value: dashboard.StringOrArrayOfString{String: new("$__all")}}))
}

func query(expr, legend string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId("A").Datasource(source).Expr(expr).LegendFormat(legend)
}

func colours(steps ...dashboard.Threshold) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)
}

func lastValue() *common.ReduceDataOptionsBuilder {
	return common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})
}

// figure is one number, a sixth of a row wide.
func figure(title, unit, expr string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Span(4).Height(4).Datasource(source).Unit(unit).WithTarget(query(expr, title).Instant()).
		ReduceOptions(lastValue()).GraphMode(common.BigValueGraphModeNone).Thresholds(colours(dashboard.Threshold{Color: "text"}))
}

// warning is a figure that should be zero.
func warning(title, unit, expr string) *stat.PanelBuilder {
	return figure(title, unit, orZero(expr)).Thresholds(colours(dashboard.Threshold{Color: "green"}, dashboard.Threshold{Color: "orange", Value: new(1.0)}))
}

func chart(title, unit string, target *prometheus.DataqueryBuilder) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Span(12).Height(8).Datasource(source).Unit(unit).Min(0).WithTarget(target.Range()).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
}

func lines(title, unit, expr, legend string) *timeseries.PanelBuilder {
	return chart(title, unit, query(expr, legend))
}

// traced is a chart of a counter or a histogram, whose exemplars lead to traces.
func traced(title, unit, expr, legend string) *timeseries.PanelBuilder {
	return chart(title, unit, query(expr, legend).Exemplar(true)).Description(toATrace).Interval("1m")
}

// bars is a chart of [perBar].
func bars(title, unit, expr, legend string) *timeseries.PanelBuilder {
	return stacked(traced(title, unit, expr, legend))
}

func stacked(chart *timeseries.PanelBuilder) *timeseries.PanelBuilder {
	return chart.Interval("1m").DrawStyle(common.GraphDrawStyleBars).FillOpacity(80).
		Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
}

// ranking lists the ten largest values.
func ranking(title, unit, expr, legend string) *bargauge.PanelBuilder {
	return bargauge.NewPanelBuilder().Title(title).Span(8).Height(8).Datasource(source).Unit(unit).Min(0).
		WithTarget(query("sort_desc(topk(10, "+expr+" > 0))", legend).Instant()).NoValue("None").
		Orientation(common.VizOrientationHorizontal).DisplayMode(common.BarGaugeDisplayModeBasic).
		ReduceOptions(lastValue()).Thresholds(colours(dashboard.Threshold{Color: "blue"}))
}

// inJaeger links a series to Jaeger's search for the spans behind it. tags is JSON, escaped for a URL.
func inJaeger(tags string) []cog.Builder[dashboard.DashboardLink] {
	return []cog.Builder[dashboard.DashboardLink]{dashboard.NewDashboardLinkBuilder("Find these traces in Jaeger").Type(dashboard.DashboardLinkTypeLink).TargetBlank(true).
		Url("${jaeger:raw}/search?service=${__field.labels.service:percentencode}&start=${__from}000&end=${__to}000&tags=" + tags)}
}
