/** Opens workflow files on the canvas, and offers templates in the launcher. */

import type { ILayoutRestorer } from '@jupyterlab/application';
import { showErrorMessage, WidgetTracker, type ICommandPalette } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { ABCWidgetFactory, DocumentWidget, type DocumentRegistry } from '@jupyterlab/docregistry';
import type { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import type { FileEditor } from '@jupyterlab/fileeditor';
import type { ILauncher } from '@jupyterlab/launcher';
import type { Contents } from '@jupyterlab/services';
import { LabIcon, ReactWidget } from '@jupyterlab/ui-components';
import type { Widget } from '@lumino/widgets';
import React, { lazy, Suspense } from 'react';

import { messageOf } from '../api';
import { ServicesContext, type Services } from '../panel/context';
import type { WorkflowTemplate } from '../wire';
import { parse, serialize } from './document';
import type { Notebooks } from './notebooks';

type Model = DocumentRegistry.ICodeModel;

const FACTORY = 'Workflow Canvas';
const FILE_TYPE = 'openai4s-workflow';
const NAMES = /^(.*\.)?workflow\.json$/;
const NEW = 'openai4s:new-workflow';

const icon = new LabIcon({
  name: 'openai4s:workflow',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon3 jp-icon-selectable" fill="#616161"
      d="M8 2h8v6h-3v3h6v5h3v6h-8v-6h3v-3H7v3h3v6H2v-6h3v-5h6V8H8z"/>
  </svg>`
});

export interface Places {
  launcher: ILauncher | null;
  browser: IDefaultFileBrowser | null;
  restorer: ILayoutRestorer | null;
  palette: ICommandPalette | null;
}

export function addWorkflows(services: Services, notebooks: Notebooks, places: Places): void {
  const { app, trans } = services;
  const tracker = new WidgetTracker<DocumentWidget>({ namespace: FILE_TYPE });

  class Factory extends ABCWidgetFactory<DocumentWidget<Widget, Model>, Model> {
    protected createNewWidget(context: DocumentRegistry.CodeContext): DocumentWidget<Widget, Model> {
      const Canvas = lazy(() => context.ready.then(() => import('./canvas')));
      const content = ReactWidget.create(
        <ServicesContext.Provider value={services}>
          <Suspense>
            <Canvas context={context} notebooks={notebooks} />
          </Suspense>
        </ServicesContext.Provider>
      );
      content.addClass('oa-panel');
      content.addClass('oa-canvas');
      const widget = new DocumentWidget({ content, context });
      widget.title.icon = icon;
      widget.toolbar.hide();
      context.pathChanged.connect(() => void tracker.save(widget));
      void tracker.add(widget);
      return widget;
    }
  }

  app.docRegistry.addFileType({
    name: FILE_TYPE,
    displayName: trans.__('Workflow'),
    pattern: NAMES.source,
    extensions: ['.workflow.json'],
    mimeTypes: ['application/json'],
    icon
  });
  app.docRegistry.addWidgetFactory(
    new Factory({
      name: FACTORY,
      label: trans.__('Workflow Canvas'),
      fileTypes: [FILE_TYPE],
      defaultFor: [FILE_TYPE]
    })
  );
  app.docRegistry.addWidgetExtension('Editor', {
    createNew(widget: DocumentWidget<FileEditor>, context) {
      if (NAMES.test(PathExt.basename(context.path))) {
        void import('./textEditor')
          .then(({ workflowEditing }) => workflowEditing(services, context))
          .then(editing => widget.isDisposed || widget.content.editor.injectExtension(editing));
      }
    }
  });
  void places.restorer?.restore(tracker, {
    command: 'docmanager:open',
    args: ({ context }) => ({ path: context.path, factory: FACTORY }),
    name: ({ context }) => context.path
  });
  addTemplates(services, places);
}

function addTemplates({ app, trans, request }: Services, { launcher, browser, palette }: Places): void {
  const { contents } = app.serviceManager;
  const titles: Record<string, string> = {
    'analyse-and-review': trans.__('Analyse and Review'),
    'refine-in-a-loop': trans.__('Refine in a Loop'),
    'idea-to-report': trans.__('Idea to Report'),
    untitled: trans.__('Empty Workflow')
  };
  const create = async (template: string, folder: string) => {
    const { text } =
      template === 'untitled'
        ? { text: serialize(parse('')) }
        : await request<WorkflowTemplate>('GET', `workflows/templates/${template}`);
    const taken = ((await contents.get(folder)).content as Contents.IModel[]).map(({ name }) => name);
    let name = `${template}.workflow.json`;
    for (let number = 2; taken.includes(name); number++) {
      name = `${template}-${number}.workflow.json`;
    }
    const { path } = await contents.save(PathExt.join(folder, name), {
      type: 'file',
      format: 'text',
      content: text
    });
    return app.commands.execute('docmanager:open', { path, factory: FACTORY }) as Promise<unknown>;
  };
  app.commands.addCommand(NEW, {
    label: ({ template, isPalette }) =>
      isPalette ? trans.__('New Workflow: %1', titles[template as string]) : titles[template as string],
    caption: trans.__('Create a workflow for a team of agents'),
    icon: ({ isPalette }) => (isPalette ? undefined : icon),
    execute: ({ template, cwd }) =>
      create(template as string, (cwd as string | undefined) ?? browser?.model.path ?? '').catch(
        (error: unknown) => showErrorMessage(trans.__('The workflow was not created'), messageOf(error))
      )
  });
  Object.keys(titles).forEach((template, rank) => {
    launcher?.add({ command: NEW, args: { template }, category: trans.__('Agent Workflow'), rank });
    palette?.addItem({ command: NEW, args: { template, isPalette: true }, category: trans.__('Agent') });
  });
}
