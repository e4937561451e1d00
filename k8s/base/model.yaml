# The demo's parcel service. Put your own model in its place: see docs/kubernetes.md.
variables:
  season: {states: [spring, summer, autumn, winter]}
  weather: {states: [clear, rain, snow]}
  demand: {states: [quiet, normal, peak]}
  route: {states: [city, suburb, rural]}
  traffic: {states: [light, heavy, jammed]}
  depot: {states: [flowing, backlog]}
  packaging: {states: [sturdy, flimsy]}
  delivery: {states: [on_time, late, next_day]}
  damaged: {states: [no, yes]}
  complaint: {states: [no, yes]}
parents:
  weather: [season]
  demand: [season]
  traffic: [weather, route]
  depot: [demand]
  delivery: [traffic, depot]
  damaged: [packaging, weather]
  complaint: [delivery, damaged]
