version: "2"

linters:
  default: standard
  exclusions:
    rules:
      # Older Grafanas cannot read the newer schema.
      - {linters: [staticcheck], text: "SA1019.*dashboardv2"}

formatters:
  enable: [gofmt]
