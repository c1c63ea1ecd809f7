// Usage: node devtools.mjs FILE
// Prints, as JSON, what DevTools' trace engine makes of a timeline or a .cpuprofile.
import fs from 'node:fs';
import { polyfillDOMRect } from '@paulirish/trace_engine/analyze-trace.mjs';
import { CPUProfileDataModel } from '@paulirish/trace_engine/models/cpu_profile/cpu_profile.js';
import { TraceModel } from '@paulirish/trace_engine/models/trace/trace.js';

// Each track's slices, as paths from the outermost one. The engine leaves out any that do not nest.
async function readTimeline(events) {
  polyfillDOMRect();
  const model = TraceModel.Model.createWithAllHandlers();
  await model.parse(events);
  const pathOf = (node) => (node ? [...pathOf(node.parent), node.entry.name] : []);
  const walk = (node) => [pathOf(node), ...node.children.flatMap(walk)];
  const { processes } = model.parsedTrace().data.Renderer;
  const threads = [...processes.values()].flatMap((process) => [...process.threads.values()]);
  return threads.map(({ name, tree }) => ({ name, paths: [...(tree?.roots ?? [])].flatMap(walk) }));
}

// Each call path's own time.
function readProfile(profile) {
  const walk = (node, callers) => [
    { path: [...callers, node.functionName], ms: node.self },
    ...node.children.flatMap((child) => walk(child, [...callers, node.functionName])),
  ];
  const { root } = new CPUProfileDataModel.CPUProfileDataModel(profile);
  return root.children.flatMap((node) => walk(node, []));
}

const content = JSON.parse(fs.readFileSync(process.argv[2], 'utf8'));
const result = content.nodes ? readProfile(content) : await readTimeline(content.traceEvents);
console.log(JSON.stringify(result));
