/** The plugin: a session for each open notebook, and the panel that shows the active one. */

import { ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { ILatexTypesetter } from '@jupyterlab/rendermime';
import { ITranslator, nullTranslator } from '@jupyterlab/translation';

import { requester } from './api';
import { Notifier, type Stage } from './chat/notifications';
import { Session, type StepAddress } from './chat/session';
import { addHelpCommands, HELP_COMMANDS, offerHelp } from './help';
import { agentIcon } from './icon';
import { ModelStore } from './models/store';
import type { NotebookContext } from './notebook/file';
import { markAgentCells } from './notebook/marks';
import { showUnfocused, takePromptCells } from './notebook/prompts';
import { STAMP } from './notebook/stamp';
import { AgentPanel } from './panel/widget';
import { sharePlugin } from './share/plugin';
import { StatusStore } from './status';
import { Notebooks } from './workflow/notebooks';
import { addWorkflows } from './workflow/plugin';

const OPEN = 'openai4s:open';
const SHOW_STEP = 'openai4s:show-step';

function activate(
  app: JupyterFrontEnd,
  tracker: INotebookTracker,
  languages: IEditorLanguageRegistry | null,
  typesetter: ILatexTypesetter | null,
  translator: ITranslator | null,
  restorer: ILayoutRestorer | null,
  palette: ICommandPalette | null,
  launcher: ILauncher | null,
  browser: IDefaultFileBrowser | null
): void {
  translator ??= nullTranslator;
  const trans = translator.load('openai4s_jupyter');
  const request = requester(app.serviceManager.serverSettings);
  const status = new StatusStore(request);
  const models = new ModelStore(request, trans);
  const services = { app, trans, translator, request, status, models, languages, typesetter };
  const panel = new AgentPanel(services);
  const notebooks = new Notebooks(app, session => {
    panel.follow(session);
    panel.reveal();
  });
  addWorkflows(services, notebooks, { launcher, browser, restorer, palette });
  const sessions = new WeakMap<NotebookContext, Session>();
  const statusKnown = status.ping();

  const follow = () => {
    const view = tracker.currentWidget;
    const session = view && sessions.get(view.context);
    if (session) {
      session.views = [view, ...session.views.filter(other => other !== view)];
    }
    panel.follow(session ?? null);
  };

  const showStep = (view: NotebookPanel, address: StepAddress) => {
    panel.reveal();
    sessions.get(view.context)?.reveal(address);
  };

  const stage: Stage = {
    shows: (session, chat) => panel.shows(session, chat),
    isOpen: path => !!tracker.find(view => view.context.path === path),
    show: async (path, chat) => {
      const session = await notebooks.open(path);
      app.shell.activateById(session.views[0].id);
      notebooks.show(session, chat);
    }
  };

  const attach = async (view: NotebookPanel) => {
    const { context } = view;
    await context.ready;
    // Before the user can type: a session takes the notebook as it finds it for the file's content.
    const known = sessions.get(context);
    const session = known ?? new Session(context, app.serviceManager, request, trans);
    sessions.set(context, session);
    await statusKnown;
    if (context.isDisposed || status.disabled) {
      return;
    }
    if (!known) {
      session.connect();
      takePromptCells(session, () => showUnfocused(app.shell, panel));
      new Notifier(services, session, stage);
    }
    if (view.isDisposed) {
      return;
    }
    session.views.push(view);
    view.disposed.connect(() => (session.views = session.views.filter(other => other !== view)));
    markAgentCells(view.content, trans.__('Written by the agent. Show its step'), address =>
      showStep(view, address)
    );
    offerHelp(app, view.content, trans);
    follow();
    notebooks.add(session);
  };

  tracker.forEach(view => void attach(view));
  tracker.widgetAdded.connect((_, view) => void attach(view));
  tracker.currentChanged.connect(follow);
  app.shell.add(panel, 'right', { rank: 50 });
  restorer?.add(panel, panel.id);

  const activeAddress = () => tracker.activeCell?.model?.getMetadata(STAMP) as StepAddress | undefined;
  app.commands.addCommand(OPEN, {
    label: trans.__('Ask the Agent'),
    caption: trans.__('Ask the agent about this notebook'),
    icon: args => (args.isPalette ? undefined : agentIcon),
    execute: () => panel.reveal()
  });
  app.commands.addCommand(SHOW_STEP, {
    label: trans.__("Show the Agent's Step for This Cell"),
    isEnabled: () => !!activeAddress(),
    execute: () => showStep(tracker.currentWidget!, activeAddress()!)
  });
  const current = () => (tracker.currentWidget ? sessions.get(tracker.currentWidget.context) : undefined);
  addHelpCommands(app, tracker, trans, current, () => {
    panel.reveal();
    current()?.inputWanted.emit();
  });
  for (const command of [OPEN, SHOW_STEP, ...HELP_COMMANDS]) {
    palette?.addItem({ command, category: trans.__('Agent'), args: { isPalette: true } });
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'openai4s-jupyter:plugin',
  description: "An agent that runs cells in the notebook's live kernel.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [
    IEditorLanguageRegistry,
    ILatexTypesetter,
    ITranslator,
    ILayoutRestorer,
    ICommandPalette,
    ILauncher,
    IDefaultFileBrowser
  ],
  activate
};

export default [plugin, sharePlugin];
