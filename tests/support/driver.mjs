// A test plugin: does on request what DSH's own interfaces do, and the SDK cannot ask for.
import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

export const name = 'test-driver'
export const inject = ['agents', 'commands', 'tools']

export function apply(ctx, { portFile }) {
  const agentOptions = { provider: 'deepseek-official', model: 'deepseek-v4-flash' }
  const never = new AbortController().signal
  const logs = new Map()
  let denied, loaded, unsaved, foundInSubagent
  ctx.on('session/flush', ({ id }) => { if (id === unsaved) throw new Error('The disk is full.') })
  ctx.on('session/event', ({ id }, event) => { logs.has(id) ? logs.get(id).push(event) : logs.set(id, [event]) })
  ctx.on('tools/pre-execute', (exec, next) => (exec.name === denied ? { kind: 'deny', reason: 'Policy forbids it.' } : next()))
  ctx.tools.register({
    name: 'nest',
    description: 'Calls another tool, as a code runtime does.',
    parameters: { type: 'object' },
    output: { schema: { type: 'object' }, render: (_args, value) => [{ type: 'text', text: JSON.stringify(value) }] },
    async execute(call, { callId, agent, token, signal }) {
      const { value } = await ctx.tools.execute({ ...call, callId: randomUUID(), rootCallId: callId, agent, parent: token, signal })
      return { nested: value }
    },
  })

  const actions = {
    deny({ tool }) { denied = tool },
    failToSave({ id }) { unsaved = id },
    flush: ({ agent }) => ctx.get('sessions').flush(agent.session),
    searchInSubagents({ query }) {
      ctx.on('agent/pre-step', async ({ agent }, next) => {
        if (agent.session.header.origin === 'subagent') foundInSubagent = await actions.call({ agent, tool: 'memory_search', args: { query } })
        return next()
      })
    },
    foundInSubagent: () => foundInSubagent,
    events: ({ id }) => logs.get(id) ?? [],
    header: ({ agent }) => agent.session.header,
    cancel({ agent }) { agent.cancel({ kind: 'user' }) },
    async create({ id, cwd }) { await ctx.agents.create({ sessionId: id, meta: { cwd }, agentOptions }) },
    async resume({ id }) { await ctx.agents.resume({ resumeSessionId: id, agentOptions }) },
    async move({ agent, cwd }) { await ctx.get('workingDirectory').set(agent, cwd, never) },
    async reload({ row }) {
      await loaded?.dispose()
      loaded = await ctx.plugin(await import(row.name), row.config)
    },
    async fork({ id, agent: { session }, child }) {
      const { cwd, version } = session.header
      const seed = version ? session.snapshotEvents() : session.events
      const meta = { cwd, parentSession: id, ...version ? { isSeeded: true } : { seedLength: seed.length } }
      await ctx.agents.create({ sessionId: child, seed, inheritedEventCount: seed.length, meta, agentOptions })
    },
    async say({ id, agent, text, source, image }) {
      const content = [{ type: 'text', text }]
      if (image) {
        const file = { name: image.name, mediaType: 'image/png', data: Buffer.from(image.base64, 'base64') }
        content.push({ type: 'image', attachment: await ctx.get('attachments').saveImage(file) })
      }
      const from = logs.get(id)?.length ?? 0
      agent.followup({ id: randomUUID(), role: 'user', content, source })
      await agent.whenIdle()
      return logs.get(id).slice(from)
    },
    async command({ agent, line }) {
      const rest = agent.session.header.version ? [[], never] : [never]
      return (await ctx.commands.execute(agent, line, ...rest)).result
    },
    call: ({ agent, tool, args }) => ctx.tools.execute({ callId: randomUUID(), name: tool, arguments: args, agent, signal: never }),
  }
  const server = createServer(async (request, response) => {
    try {
      const body = await json(request)
      const result = await actions[request.url.slice(1)]({ ...body, agent: ctx.agents.get(body.id) })
      response.end(JSON.stringify({ result: result ?? null }))
    } catch (error) {
      response.end(JSON.stringify({ failure: error.stack }))
    }
  }).listen(0, '127.0.0.1', () => writeFileSync(portFile, String(server.address().port)))
  ctx.effect(() => () => { server.close(); server.closeAllConnections() })
}
