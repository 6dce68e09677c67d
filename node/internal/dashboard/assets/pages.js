// The pages, in the order of the sidebar. The first that a role is shown is its home.

/** @import {Page} from './types.js' */

import {may} from './api.js';
import {clients} from './pages/clients.js';
import {cluster} from './pages/cluster.js';
import {conversations} from './pages/conversation.js';
import {home} from './pages/home.js';
import {keys} from './pages/keys.js';
import {models} from './pages/models.js';
import {overview} from './pages/overview.js';
import {ownKeys} from './pages/own-keys.js';
import {providers} from './pages/providers.js';
import {requests} from './pages/requests.js';
import {settings} from './pages/settings.js';
import {spend} from './pages/spend.js';
import {teams} from './pages/teams.js';

/** @param {import('./api.js').Permission} permission @param {Page} page @returns {Page} */
const needing = (permission, page) => ({...page, shown: () => may(permission)});

/** @type {Record<string, Page>} */
const everyPage = {
  home,
  overview: needing('readAll', overview),
  keys: needing('readAll', keys),
  providers: needing('readAll', providers),
  models: needing('readAll', models),
  spend,
  requests,
  conversations,
  clients,
  teams,
  settings,
  cluster,
  'my-keys': ownKeys,
};

/** Returns the pages of whoever has signed in. */
export const pages = () => new Map(Object.entries(everyPage).filter(([, page]) => page.shown?.() ?? true));
