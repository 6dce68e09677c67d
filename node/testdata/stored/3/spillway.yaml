# Every secret in this folder is made up.
cluster: {name: a, region: lab}
ledger: {retention: 36500d}
stream: {flush_every: 10ms}
providers:
  anthropic:
    base_url: http://127.0.0.1:1
    headers: {X-Tenant: stored-header}
    timeouts: {idle: 2m, first_content: 90s}
    order: 2
    weight: 3
    discount: 0.15
    targets:
      committed: {base_model: claude-sonnet-5, order: 1, price: {input: 0, output: 0}}
    keys:
      - {name: main, secret: stored-provider-key, account: acme}
      - {name: spare, secret: stored-spare-key, disabled: true, limits: {rpm: 120, burst: 10, windows: [{per: 5h, tokens: 9M}]}}
    accounts:
      acme:
        limits: {rpm: 1000, input_tpm: 2M, output_tpm: 400k}
        models: {"claude-opus-*": {limits: {rpm: 500}}}
models:
  coder:
    targets: [anthropic/claude-sonnet-5]
    fallbacks: [spare]
    overflow_fallbacks: [spare]
    context_window: 256000
    price: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
  spare: {targets: [anthropic/claude-spare]}
  sonnet: {alias: coder}
teams:
  platform: {weight: 2, budget: {usd: 2000, per: month}}
  payments:
    providers: ["anth*"]
    models: ["coder", "sonnet"]
    routing: {fallback: listed, max_wait: 10m}
    priority: background
    member_budget: {usd: 50, per: day}
    budget: {usd: 900, per: month, alert_at: [0.5, 0.8]}
clients:
  ci:
    key: stored-client-key
    team: platform
    budget: {usd: 50, per: day}
    limits: {rpm: 600}
    models: [coder]
    delivery: whole
    tags: {cost_center: "42"}
  finance: {key: stored-finance-key, role: viewer, team: payments, delivery: auto}
routing: {max_wait: 30s, fallback_after: 2s, fallback: listed, cache: client, safety_model: spare}
sso:
  issuer: http://127.0.0.1:1
  client_id: spillway
  client_secret: stored-sso-secret
  url: https://llm.example
  groups_claim: groups
  groups:
    platform: {role: admin}
    payments-eng: {team: payments}
workloads:
  builds:
    issuer: http://127.0.0.1:1
    audience: spillway
    claims: {repository_owner_id: "1234"}
    client: ci
    tags: {repo: repository}
webhooks:
  ops: {url: "http://127.0.0.1:1/hook", format: json, secret: whsec_c3RvcmVkLXdlYmhvb2stc2VjcmV0LTAxMjM0NTY3ODk=, events: ["budget.*"]}
