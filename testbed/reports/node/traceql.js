// Parses each argument with Grafana's grammar of TraceQL, and prints those that it finds fault with.
import { parser } from "@grafana/lezer-traceql";

const isFaulty = (query) => {
  let faulty = false;
  parser.parse(query).iterate({ enter: (node) => void (faulty ||= node.type.isError) });
  return faulty;
};
console.log(JSON.stringify(process.argv.slice(2).filter(isFaulty)));
