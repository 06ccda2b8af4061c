/** What the input box offers after `@` and `/`. */

import { files, mentionOf, mentionOfCell, variables } from '../chat/mentions';
import type { Session } from '../chat/session';
import type { SkillView } from '../wire';
import { exportChat, renameChat } from './chatActions';
import { useServices, useSession, type Services } from './context';
import { useLoaded } from './requests';

const MOST_OF_A_KIND = 30;
const MOST_AT_FIRST = 5;
const MENTION = /(?<![A-Za-z0-9_@.])@(?:"([^"\n]*)|([^\s"@]*))$/;
const COMMAND = /^\/([\w-]*)$/;

export interface Offer {
  name: string;
  detail: string;
  /** Replaces what has been typed of it. */
  text: string;
  /** Done in place of sending. */
  run?: () => unknown;
}

export function slashCommands(services: Services, session: Session): Offer[] {
  const { trans } = services;
  const { summary, running } = session;
  const last = running ? undefined : session.transcript.turns.at(-1);
  const all: [string, string, (() => unknown) | undefined][] = [
    ['new', trans.__('Start a new chat'), () => session.choose(null)],
    ['chats', trans.__('Search and manage chats'), () => session.update({ listsChats: true })],
    ['rename', trans.__('Rename this chat'), summary && (() => renameChat(services, session, summary))],
    ['export', trans.__('Export as Markdown'), summary && (() => exportChat(services, session, summary))],
    ['compact', trans.__('Summarise the older history'), last && (() => session.command('POST', 'compact'))],
    [
      'undo',
      trans.__('Undo the last turn'),
      last && (() => session.command('POST', `turns/${last.number}/undo`))
    ],
    [
      'tidy',
      trans.__('Tidy the last turn'),
      last && (() => session.command('POST', `turns/${last.number}/tidy`))
    ]
  ];
  const refuse = (name: string) => () =>
    session.update({ error: trans.__('/%1 needs a turn in this chat that has ended.', name) });
  return all.map(([name, detail, run]) => ({ name: `/${name}`, detail, text: '', run: run ?? refuse(name) }));
}

/** For the text before the cursor: the offers, and where the word that they replace starts. */
export function useOffers(before: string): { start: number; offers: Offer[] } {
  const services = useServices();
  const session = useSession();
  const { trans, app } = services;
  const line = before.slice(-500);
  const [command, mention] = [COMMAND.exec(before), MENTION.exec(line)];
  const typed = command?.[1] ?? mention?.[1] ?? mention?.[2] ?? '';
  const folder = mention && typed.slice(0, typed.lastIndexOf('/') + 1);
  // What cannot be loaded, such as a folder that is only half typed, is not offered.
  const skills = useLoaded(command && 'skills', route => session.request<SkillView[]>('GET', route)).value;
  const names = useLoaded(mention && 'variables', () => variables(session)).value;
  const paths = useLoaded(folder, folder => files(app.serviceManager.contents, session, folder)).value;

  if (command) {
    const loaded = (skills ?? []).map(({ name, description }) => ({
      name: `/${name}`,
      detail: description,
      text: `/${name} `
    }));
    const kinds = [slashCommands(services, session), loaded];
    return { start: 0, offers: ranked(kinds, typed, MOST_OF_A_KIND) };
  }
  if (!mention) {
    return { start: 0, offers: [] };
  }
  const notebook = session.context.model;
  const cells = Array.from(notebook.cells).flatMap((cell, index) => {
    const detail = cell.sharedModel.source.trim().slice(0, 200).replace(/\s+/g, ' ');
    const offer = {
      name: trans.__('cell %1', index + 1),
      detail,
      searched: `cell${index + 1} ${detail}`,
      get text() {
        return `${mentionOfCell(notebook, cell)} `;
      }
    };
    return detail ? [offer] : [];
  });
  const kinds = [
    Object.entries(names ?? {}).map(([name, detail]) => ({ name, detail, text: `@${name} ` })),
    (paths ?? []).map(name =>
      name.endsWith('/')
        ? { name, detail: trans.__('folder'), text: `@${/\s/.test(name) ? '"' : ''}${name}` }
        : { name, detail: trans.__('file'), text: `${mentionOf(name)} ` }
    ),
    cells
  ];
  const offers = ranked(kinds, typed, typed ? MOST_OF_A_KIND : MOST_AT_FIRST);
  return { start: before.length - mention[0].length, offers };
}

/** What is typed in full, then names that start with it, then what only contains it. */
function ranked(kinds: (Offer & { searched?: string })[][], typed: string, most: number): Offer[] {
  const wanted = typed.toLowerCase();
  const rank = ({ name, searched = name }: (typeof kinds)[0][0]) => {
    const text = searched.replace(/^\//, '').toLowerCase();
    return [text === wanted, text.startsWith(wanted), text.includes(wanted)].indexOf(true);
  };
  const best = (offers: Offer[]) => offers.sort((one, other) => rank(one) - rank(other));
  return best(kinds.flatMap(offers => best(offers.filter(offer => rank(offer) >= 0)).slice(0, most)));
}
