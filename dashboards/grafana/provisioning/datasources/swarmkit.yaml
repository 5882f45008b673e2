# The addresses are those of docker-compose.yml. Tempo answers only with the profile of that name.
apiVersion: 1

datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s
      # This makes an exemplar a link to its run's trace.
      exemplarTraceIdDestinations:
        - {name: trace_id, url: "http://localhost:16686/trace/$${__value.raw}", urlDisplayLabel: Open the run in Jaeger}
        # These two open Explore, for which one must be signed in.
        - {name: trace_id, datasourceUid: jaeger, urlDisplayLabel: Explore the run from Jaeger}
        - {name: trace_id, datasourceUid: tempo, urlDisplayLabel: Explore the run from Tempo}
  - name: Jaeger
    uid: jaeger
    type: jaeger
    access: proxy
    url: http://jaeger:16686
  - name: Tempo
    uid: tempo
    type: tempo
    access: proxy
    url: http://tempo:3200
