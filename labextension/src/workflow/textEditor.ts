/** A workflow in JupyterLab's text editor: completions and help from the JSON Schema, and faults in place. */

import {
  autocompletion,
  snippet,
  type CompletionContext,
  type CompletionResult
} from '@codemirror/autocomplete';
import { linter, type Diagnostic } from '@codemirror/lint';
import type { Extension } from '@codemirror/state';
import { hoverTooltip, type EditorView, type Tooltip } from '@codemirror/view';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import {
  getLanguageService,
  TextDocument,
  type ASTNode,
  type JSONSchema,
  type LanguageService,
  type TextEdit
} from 'vscode-json-languageservice';

import '../../style/editor.css';
import type { Services } from '../panel/context';
import type { Fault } from '../wire';
import { CHECK_DELAY_MS, checkText, MOST_FAULTS, warningsOf } from './check';

export async function workflowEditing(
  { request }: Services,
  context: DocumentRegistry.Context
): Promise<Extension> {
  const schema = await request<JSONSchema>('GET', 'workflows/schema');
  const service = getLanguageService({});
  service.configure({ schemas: [{ uri: 'openai4s:workflow', fileMatch: ['*'], schema }] });
  const diagnose = async ({ state }: EditorView): Promise<Diagnostic[]> => {
    const { document, json } = parsed(service, state.doc.toString());
    const [slip] = await service.doValidation(document, json, {
      schemaValidation: 'ignore',
      comments: 'error'
    });
    if (slip) {
      const [from, to] = [document.offsetAt(slip.range.start), document.offsetAt(slip.range.end)];
      return [{ from, to, severity: 'error', message: slip.message as string }];
    }
    const check = await checkText(request, context.path, document.getText());
    const mark = (severity: Diagnostic['severity']) => (fault: Fault) => {
      const { offset, length } = spanOf(json.root, fault);
      return { from: offset, to: offset + length, severity, message: fault.message };
    };
    return [...check.faults.map(mark('error')), ...warningsOf(check).map(mark('warning'))].slice(
      0,
      MOST_FAULTS
    );
  };
  return [
    linter(diagnose, { delay: CHECK_DELAY_MS }),
    autocompletion({ override: [at => complete(service, at)], icons: false }),
    hoverTooltip((view, offset) => explain(service, view, offset))
  ];
}

function parsed(service: LanguageService, text: string) {
  // The schema is ours whatever the file names.
  const document = TextDocument.create('workflow.json', 'json', 0, text.replace('"$schema"', '"_schema"'));
  return { document, json: service.parseJSONDocument(document) };
}

/** The key of what is at fault, or else of the nearest part that exists. */
function spanOf(root: ASTNode | undefined, { place }: Fault): { offset: number; length: number } {
  let node = root;
  let span = { offset: root?.offset ?? 0, length: root ? 1 : 0 };
  for (const key of place) {
    const property =
      node?.type === 'object' ? node.properties.find(it => it.keyNode.value === key) : undefined;
    node = node?.type === 'array' ? node.items[key as number] : property?.valueNode;
    span =
      property?.keyNode ?? (node ? { offset: node.offset, length: node.children ? 1 : node.length } : span);
  }
  return span;
}

async function complete(service: LanguageService, at: CompletionContext): Promise<CompletionResult | null> {
  const begun = at.matchBefore(/"[\w-]*/);
  const isInText = at.matchBefore(/.*/)!.text.split('"').length % 2 === 0;
  if (!at.explicit && !(begun && isInText)) {
    return null;
  }
  const { document, json } = parsed(service, at.state.doc.toString());
  const items = (await service.doComplete(document, document.positionAt(at.pos), json))?.items ?? [];
  return {
    from: begun && isInText ? begun.from : at.pos,
    options: items.flatMap(({ label, filterText, documentation, textEdit }) => {
      if (!textEdit || label === 'null') {
        return [];
      }
      const { range, newText } = textEdit as TextEdit;
      const [from, to] = [document.offsetAt(range.start), document.offsetAt(range.end)];
      const insert = snippet(newText.replace(/\$(\d)/g, '${$1}'));
      return {
        label: filterText ?? label,
        displayLabel: label,
        info: typeof documentation === 'string' ? documentation : undefined,
        apply: (view, option) => insert(view, option, from, to + view.state.doc.length - at.state.doc.length)
      };
    })
  };
}

async function explain(service: LanguageService, view: EditorView, offset: number): Promise<Tooltip | null> {
  const { document: source, json } = parsed(service, view.state.doc.toString());
  const key = json.getNodeFromOffset(offset);
  const value = key?.parent?.type === 'property' ? key.parent.valueNode : undefined;
  const matches = await service.getMatchingSchemas(source, json);
  const textContent = matches.findLast(it => it.node === value && it.schema.description)?.schema.description;
  const dom = Object.assign(document.createElement('div'), { className: 'oa-key-help', textContent });
  return textContent ? { pos: offset, create: () => ({ dom }) } : null;
}
