// The example `greet-tool`, as a plugin of dsh.

// @ts-ignore It is installed only where the benchmarks run.
import * as dshTools from '@deepseek-ai/dsh-tools'

export const inject = ['tools']

/** @param {{tools: {register(tool: unknown): unknown}}} context */
export function apply(context) {
  /** @type {(call: {name: string}) => Promise<string>} */
  const execute = async (call) => `Hello, ${call.name}!`
  /** @type {(call: unknown, greeting: string) => object[]} */
  const render = (_call, greeting) => [{ type: 'text', text: greeting }]
  const name = { type: 'string', required: true, description: 'The name to greet.' }
  const output = { render, schema: { type: 'string' } }
  const description = 'Greet someone by name.'
  context.tools.register(dshTools.defineTool({ name: 'greet', description, parameters: { name }, output, execute }))
}
