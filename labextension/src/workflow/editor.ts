/** What is selected on the canvas, and the changes to its document. The document keeps them for undo. */

import type { YFile } from '@jupyter/ydoc';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import { useMemo, useState } from 'react';

import { useTrans } from '../panel/context';
import { agrees } from '../panel/controls';
import * as edits from './document';
import { MAIN, type Workflow } from './document';
import { linkKey, linksOf, nodeKey, nodesOf, type Link, type Subject } from './layout';

export interface Editor {
  workflow: Workflow;
  selected: Subject;
  /** The agent or the edge that is selected. */
  name: string | undefined;
  link: Link | undefined;
  select: (subject: Subject) => void;
  /** `change` may return what to select next. */
  edit: (change: (workflow: Workflow) => Subject | void) => void;
  connect: (source: string, target: string) => void;
  deleteSelected: () => void;
}

const shapeOf = (workflow: Workflow) => [...nodesOf(workflow), ...linksOf(workflow).map(linkKey)].join('\n');

export function useEditor(model: DocumentRegistry.ICodeModel, text: string): Editor {
  const trans = useTrans();
  const workflow = useMemo(() => edits.parse(text), [text]);
  const [selected, select] = useState<Subject>(null);
  const name = edits.namesOf(workflow).find(each => nodeKey(each) === selected);
  const link = linksOf(workflow).find(each => linkKey(each) === selected);

  const edit: Editor['edit'] = change => {
    const file = model.sharedModel as YFile;
    const next = edits.parse(model.toString());
    const before = shapeOf(next);
    try {
      const subject = change(next);
      // Changes in quick succession are undone as one, which is right only for typing and moving.
      const separate = () => shapeOf(next) !== before && file.undoManager?.stopCapturing();
      separate();
      file.updateSource(...edits.difference(file.getSource(), edits.serialize(next)));
      separate();
      select(old => (subject === undefined ? old : subject));
    } catch (error) {
      if (!(error instanceof edits.LoopInTheWay)) {
        throw error;
      }
      const { id } = error.loop;
      void agrees(
        trans.__('Delete the Loop first'),
        trans.__('This would break the Loop %1. Deleting the Loop also removes its return edge.', id),
        trans.__('Delete Loop')
      ).then(agreed => agreed && edit(freed => (edits.deleteLoop(freed, id), change(freed))));
    }
  };
  const connect: Editor['connect'] = (source, target) =>
    edit(next => edits.connect(next, source, target) && linkKey({ source, target, kind: 'loop' }));
  const deleteSelected = () => {
    if (link || (name && name !== MAIN)) {
      edit(next => {
        if (link?.loop) {
          edits.deleteLoop(next, link.loop.id);
        } else if (link) {
          edits.disconnect(next, link.source, link.target);
        } else {
          edits.replaceAgent(next, name!, null);
        }
        return null;
      });
    }
  };
  return { workflow, selected, name, link, select, edit, connect, deleteSelected };
}
